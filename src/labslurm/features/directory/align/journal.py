"""One host's work as finished values. The host keeps it until it is done, so that another run can finish it."""

from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel

from labslurm.cluster.owners import Lab
from labslurm.facts.accounts import KINDS, Kind
from labslurm.features.directory.align.use import File, Use
from labslurm.features.directory.align.work import Work

# Above what sssd and containers use. A file that had no account ends up with this plus the number that it had.
OWNERLESS = 2_010_000_000
_IN_TRANSIT = 2_120_000_000
Step = Literal["close", "vacate", "fill", "switch"]


class Ownerless(BaseModel):
    """A number that no account has on this host, and that one is about to get."""

    kind: Kind
    number: int
    to: int
    # Files in these folders, or changed since that time, are the new owner's already.
    except_in: list[str]
    except_since: float | None


class Kept(BaseModel):
    """The home of a directory's user, whose number a local account gives up. There it has always been theirs."""

    kind: Kind
    number: int
    folder: str


class Walk(BaseModel):
    """No number is both changed and given, so a walk can be repeated, and can meet a file twice."""

    numbers: dict[Kind, dict[int, int]]
    ownerless: list[Ownerless] = []
    kept: list[Kept] = []

    def __bool__(self) -> bool:
        return bool(self.ownerless) or any(self.numbers.values())


class Journal(BaseModel):
    step: Step = "close"  # the next one
    work: Work
    primary_gids: dict[str, int]
    expiries: dict[str, str]  # of the users who are kept out meanwhile, as they were
    vacate: Walk
    fill: Walk
    disks: list[str]
    # They change along with /etc/passwd, as sshd would refuse them before. These are their new owners.
    key_files: list[File]
    old_login_uid: int | None


def directory_holders(lab: Lab, host: str, work: Work) -> list[str]:
    """Those in a directory, and with no account on this host, who have a number that is given up there."""
    return sorted(
        {
            name
            for kind in KINDS
            for name, number in lab.namesakes.get(kind, {}).items()
            if number in work.numbers(kind) and name not in lab.hosts[host].uids
        }
    )


def journal_for(lab: Lab, host: str, use: Use, work: Work, homes: Mapping[str, str]) -> Journal:
    """`homes` are those of `directory_holders`."""
    accounts, login = lab.hosts[host], lab.logins.get(host, "")
    uids, gids = work.numbers("uid"), work.numbers("gid")
    ownerless = [it for kind in KINDS for it in _ownerless(lab, host, use, work, kind)]
    kept = list(_kept(lab, host, work, homes))
    vacate, fill = Walk(numbers={}, ownerless=ownerless, kept=kept), Walk(numbers={}, kept=kept)
    for kind in KINDS:
        numbers, spare = work.numbers(kind), count(_IN_TRANSIT)
        given = set(work.names(kind).values())
        vacate.numbers[kind] = aside = {old: next(spare) for old in numbers if old in given}
        fill.numbers[kind] = {aside.get(old, old): new for old, new in numbers.items()}
    affected = {
        name
        for move in work.moves
        for name in ([move.name] if move.kind == "uid" else accounts.members.get(move.name, ()))
    }
    key_files = [
        File(path=file.path, uid=uids.get(file.uid, file.uid), gid=gids.get(file.gid, file.gid), mode=file.mode)
        for file in use.key_files
        if (file.uid in uids or file.gid in gids) and (mount := use.mount_of(file.path)) and mount.is_local
    ]
    return Journal(
        work=work,
        primary_gids=work.primary_gids(accounts),
        expiries={name: use.expiries[name] for name in sorted(affected - {login, "root"}) if name in use.expiries},
        vacate=vacate,
        fill=fill,
        disks=[mount.path for mount in use.to_walk() if not mount.in_memory],
        key_files=key_files,
        old_login_uid=accounts.uids[login] if accounts.uids.get(login) in uids else None,
    )


def _kept(lab: Lab, host: str, work: Work, homes: Mapping[str, str]) -> Iterator[Kept]:
    local_homes = [PurePosixPath(user.home) for user in lab.hosts[host].users.values()]
    for name, home in homes.items():
        if not any(local.is_relative_to(home) for local in local_homes):
            for kind in KINDS:
                if (number := lab.namesakes.get(kind, {}).get(name)) is not None and number in work.numbers(kind):
                    yield Kept(kind=kind, number=number, folder=home)


def _ownerless(lab: Lab, host: str, use: Use, work: Work, kind: Kind) -> Iterator[Ownerless]:
    accounts = lab.hosts[host]
    owned = {*accounts.ids(kind).values(), *lab.namesakes.get(kind, {}).values()}
    owned |= {user.gid for user in accounts.users.values()} if kind == "gid" else set()
    exported = [
        *use.exports,
        *(it.path for it in use.to_walk() if any(map(PurePosixPath(it.path).is_relative_to, use.exports))),
    ]
    for number, name in {number: name for name, number in work.names(kind).items()}.items():
        if number not in owned:
            # With that number on another host, they can have written here over NFS, or in a job.
            had_it = any(other.ids(kind).get(name) == number for other in lab.hosts.values())
            home = [use.homes[name].path] if name in use.homes and not use.remote_home(name) else []
            yield Ownerless(
                kind=kind,
                number=number,
                to=OWNERLESS + number % 100_000_000,
                except_in=[*home, *exported] if had_it else [],
                except_since=use.joined if had_it else None,
            )
