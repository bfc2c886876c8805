"""Home folders, which outlive the accounts that own them."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, count
from pathlib import PurePosixPath

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.accounts import parse_accounts
from labslurm.transport.pool import ConnectionPool
from labslurm.transport.session import Session

_CHOWN_SECONDS = 6 * 3600


@dataclass(frozen=True)
class Home:
    """A folder and its owner, or an account's home and its ids."""

    path: str
    uid: int
    gid: int


def parse_homes(listing: str) -> list[Home]:
    rows = (re.fullmatch(r"([0-9]{1,10}) ([0-9]{1,10}) (/.+)", row, re.DOTALL) for row in listing.split("\0"))
    return [Home(row[3], int(row[1]), int(row[2])) for row in rows if row]


def read_homes(session: Session) -> list[Home]:
    listing = session.run("find", "-L", "/home", "-mindepth", "1", "-maxdepth", "1", "-printf", r"%U %G %p\0")
    return parse_homes(listing.stdout)


def read_folders(session: Session, paths: Collection[str]) -> list[Home]:
    """Those that exist."""
    return parse_homes(session.run("stat", "-L", r"--printf=%u %g %n\0", "--", *paths).stdout) if paths else []


def accounts_of(session: Session, *users: str) -> dict[str, Home]:
    """Those that the host knows, by their names."""
    found = parse_accounts(session.run("getent", "passwd", "--", *users, timeout=120).stdout if users else "", "")
    return {name: Home(user.home, found.uids[name], user.gid) for name, user in found.users.items()}


def account_of(user: str, session: Session) -> Home | None:
    return next(iter(accounts_of(session, user).values()), None)


def free_home(name: str, homes: Iterable[Home], promised: Collection[str] = ()) -> str:
    taken = {*promised, *(home.path for home in homes)}
    paths = chain([f"/home/{name}"], (f"/home/{name}-{number}" for number in count(2)))
    return next(path for path in paths if path not in taken)


def is_named_after(path: str, user: str) -> bool:
    """Any other home, such as /srv or /usr/sbin, is not one person's."""
    folder = PurePosixPath(path)
    return len(folder.parts) > 2 and re.fullmatch(rf"{re.escape(user)}(-[0-9]+)?", folder.name) is not None


def resident(session: Session, folder: Home) -> str | None:
    """The account that owns this folder and has it as its home."""
    return next((name for name, it in accounts_of(session, str(folder.uid)).items() if it.path == folder.path), None)


def hand_over(pool: ConnectionPool, record: Record, hosts: Collection[str], user: str) -> dict[str, Home]:
    """Give a user what the owner of their home folder has in it. Returns each folder as it was, by host."""
    wanted = account_of(user, pool[record.controller])
    if wanted is None:
        raise InputError(f"{record.controller} knows no user {user}", "See `labslurm user list`.")
    if wanted.uid < 1000 or not is_named_after(wanted.path, user):
        raise InputError(f"{wanted.path} is not a home folder of {user}'s own", "Change its owner with chown.")
    served = [it.path for it in record.config.storage.shared if not it.origin]
    if any(PurePosixPath(wanted.path).is_relative_to(path) for path in served):
        hosts = {record.file_server} & set(hosts)
    handed = {}
    # One host at a time, in case they share the folder.
    for session in (pool[host] for host in hosts):
        for folder in read_folders(session, [wanted.path]):
            if folder.uid != wanted.uid:
                _chown(session, folder, wanted)
                handed[session.name] = folder
    return handed


def _chown(session: Session, old: Home, new: Home) -> None:
    """The folder itself changes last, so a run that is interrupted finds it again."""
    if other := resident(session, old):
        raise LabslurmError(f"{session.name}: {old.path} is the home of {other}", "Give one of them another home.")
    inside, commands = f"{old.path}/.", list[tuple[str, ...]]()
    if old.uid == 0:
        # A hard link could lead to any of root's files.
        own = ("-uid", "0", "(", "-type", "d", "-o", "-links", "1", ")")
        commands.append(("chmod", "go=", inside))
        commands.append(("find", inside, "-xdev", "-depth", *own, "-execdir", "chown", "-h", _ids(new), "{}", "+"))
    else:
        if old.gid == old.uid or not session.run("getent", "group", str(old.gid)).ok:
            commands.append(("chown", "-hR", f"--from={_ids(old)}", f":+{new.gid}", inside))
        commands.append(("chown", "-hR", f"--from=+{old.uid}", f"+{new.uid}", inside))
    for command in commands:
        if not (output := session.run(*command, timeout=_CHOWN_SECONDS)).ok:
            remedy = f"If it lies on a file server, run `chown -hR --from={old.uid} {new.uid}:{new.gid}` on it there."
            raise LabslurmError(f"{session.name}: {old.path} cannot be handed over", remedy, output.last_lines(2))


def _ids(home: Home) -> str:
    return f"+{home.uid}:+{home.gid}"


def check_owners(host: str, folders: Iterable[Home], accounts: Mapping[str, Home]) -> Iterator[Finding]:
    owners = {folder.path: folder.uid for folder in folders}
    for user, account in accounts.items():
        if owners.get(account.path, account.uid) != account.uid and is_named_after(account.path, user):
            yield Finding(
                "directory-home-owner",
                (host,),
                f"{account.path} belongs to uid {owners[account.path]}, so {user} ({account.uid}) cannot write there",
                f"If it is theirs, run `labslurm user take-home {shlex.quote(user)}`. If not, move it away.",
            )
