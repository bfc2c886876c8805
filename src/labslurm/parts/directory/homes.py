"""The folders in /home, which outlive the accounts that own them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, count

from labslurm.remote.session import Session


@dataclass(frozen=True)
class Home:
    path: str
    uid: int
    gid: int


def parse_homes(listing: str) -> list[Home]:
    rows = (re.fullmatch(r"([0-9]{1,10}) ([0-9]{1,10}) (/.+)", row, re.DOTALL) for row in listing.split("\0"))
    return [Home(row[3], int(row[1]), int(row[2])) for row in rows if row]


def read_homes(session: Session) -> list[Home]:
    listing = session.run("find", "-L", "/home", "-mindepth", "1", "-maxdepth", "1", "-printf", r"%U %G %p\0")
    return parse_homes(listing.stdout)


def free_home(name: str, homes: Iterable[Home], promised: Collection[str] = ()) -> str:
    """A folder that root has prepared may be used, but never one that an earlier person of that name left."""
    owned = {*promised, *(home.path for home in homes if home.uid)}
    paths = chain([f"/home/{name}"], (f"/home/{name}-{number}" for number in count(2)))
    return next(path for path in paths if path not in owned)
