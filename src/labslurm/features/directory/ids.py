"""Giving out uids and gids, each only once, since files outlive their owner's account.

Ids only go up. The highest so far is noted in the managed directory, and so in its backups, and on every host, which
outlives a controller that is restored from an older backup.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import chain, islice

from pydantic import BaseModel, Field, ValidationError

from labslurm.catalog import paths
from labslurm.errors import LabslurmError
from labslurm.facts.accounts import Accounts
from labslurm.features.directory.homes import Home, read_homes
from labslurm.features.directory.ldap import Ldap, equals
from labslurm.features.directory.source import BASE, FIRST_ID
from labslurm.hostlist import fold
from labslurm.transport.pool import ConnectionPool
from labslurm.transport.session import Session

NOTE = f"{paths.HOME}/ids.json"
# Between the two lie systemd's ids and nobody's, and after them those of rootless containers.
USUAL, SPARE = range(FIRST_ID, 60000), range(66000, 100000)
_ENTRY_NAME = "highest-id"
_ENTRY = f"cn={_ENTRY_NAME},{BASE}"


class Note(BaseModel):
    highest: int = Field(default=0, ge=0, lt=SPARE.stop)
    # On the controller: hosts that have been away since a restore, and may know of a higher id.
    unheard: tuple[str, ...] = ()


def highest_id(noted: Iterable[int], owners: Iterable[int], local_ids: Collection[int]) -> int:
    """`owners`, of entries and home folders, tell of ids that were given out without a note."""
    return max([0, *noted, *(number for number in owners if number in USUAL and number not in local_ids)])


def next_ids(highest: int, taken: Collection[int], count: int) -> list[int]:
    free = (number for number in chain(USUAL, SPARE) if number > highest and number not in taken)
    numbers = list(islice(free, count))
    if len(numbers) < count:
        remedy = f"If far fewer were given out, correct {NOTE} on the hosts, and {_ENTRY} in the directory."
        raise LabslurmError(f"the ids from {USUAL.start} to {SPARE.stop - 1} are used up", remedy)
    return numbers


def _read_note(session: Session) -> Note:
    try:
        return Note.model_validate_json(session.read(NOTE) or b"{}")
    except ValidationError:
        raise LabslurmError(f"{session.name}: {NOTE} is damaged", "Delete it: the other hosts have a copy.") from None


@dataclass(frozen=True)
class Hosts:
    controller: str
    members: Collection[str]  # in reach
    others: Collection[str]  # in reach and in the inventory, but not in the record, which a restore may have set back
    away: Collection[str]


class IdLedger:
    """For a run that holds the cluster's lock."""

    def __init__(
        self, pool: ConnectionPool, hosts: Hosts, ldap: Ldap, managed: bool, local: Iterable[Accounts]
    ) -> None:
        local_ids = {number for accounts in local for number in (*accounts.uids.values(), *accounts.gids.values())}
        self._pool, self._hosts, self._ldap, self._managed = pool, hosts, ldap, managed
        present = [*hosts.members, *hosts.others]
        self._notes = pool.each(present, _read_note)
        self.homes: dict[str, list[Home]] = pool.each(present, read_homes)
        entries = ldap.search("(|(uidNumber=*)(gidNumber=*))", "uidNumber", "gidNumber")
        owners = {entry.number(key) or 0 for entry in entries for key in ("uidNumber", "gidNumber")}
        owners |= {number for homes in self.homes.values() for home in homes for number in (home.uid, home.gid)}
        marks = ldap.search(f"(&(objectClass=device){equals('cn', _ENTRY_NAME)})", "serialNumber") if managed else []
        self._in_directory = marks[0].number("serialNumber") or 0 if marks else None
        noted = [self._in_directory or 0, *(note.highest for note in self._notes.values())]
        self._highest, self._taken = highest_id(noted, owners, local_ids), {*owners, *local_ids}
        self._unheard = set(self._notes[hosts.controller].unheard) & set(hosts.away)

    def restored(self) -> None:
        self._unheard = set(self._hosts.away)

    def take(self, count: int) -> list[int]:
        """They are spent from here on, whatever becomes of their accounts."""
        if self._unheard and self._managed:
            raise LabslurmError(
                f"{fold(self._unheard)} has been away since the restore, and may hold files of users whom the backup "
                "lacks, so no new uid or gid is known to be free",
                "Bring it back, or take it out with `labslurm remove-node`. Then run this again.",
            )
        numbers = next_ids(self._highest, self._taken, count)
        self._highest = max([self._highest, *numbers])
        self.save()
        return numbers

    def save(self) -> None:
        def write(session: Session) -> None:
            unheard = sorted(self._unheard) if session.name == self._hosts.controller else []
            note = Note(highest=self._highest, unheard=tuple(unheard))
            if note != self._notes[session.name]:
                session.write(NOTE, note.model_dump_json().encode())
                self._notes[session.name] = note

        self._pool.each(self._hosts.members, write)
        if self._managed and self._in_directory != self._highest:
            value = [str(self._highest)]
            if self._in_directory is None:
                self._ldap.add(_ENTRY, {"objectClass": ["device"], "cn": [_ENTRY_NAME], "serialNumber": value})
            else:
                self._ldap.change(_ENTRY, "replace", "serialNumber", value)
            self._in_directory = self._highest
