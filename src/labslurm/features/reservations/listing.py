"""The reservations that Slurm has, as an administrator thinks of them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from labslurm.hostlist import fold
from labslurm.onhost.lab import nodes as scontrol
from labslurm.onhost.lab import words
from labslurm.onhost.lab.nodes import Reservation
from labslurm.onhost.reservation_flags import MARK, PREFIX
from labslurm.onhost.roll_jobs import RESERVATION as FOR_UPDATES
from labslurm.slurm.reservation import RESERVATION
from labslurm.transport.session import Session

AS_SECONDS = ("env", "SLURM_TIME_FORMAT=%s")


@dataclass(frozen=True)
class Listed:
    """Slurm has one for its whole nodes, and one named NAME.NODE for each node of which it takes some cards."""

    name: str
    parts: tuple[Reservation, ...]
    now: float
    jobs: tuple[str, ...] = ()  # that run in it

    @property
    def is_ours(self) -> bool:
        return _is_ours(self.parts[0])

    @property
    def teams(self) -> tuple[str, ...]:
        return self.parts[0].accounts

    @property
    def users(self) -> tuple[str, ...]:
        return self.parts[0].users

    @property
    def nodes(self) -> list[str]:
        """Whole or in part."""
        return [name for part in self.parts for name in (*part.nodes, part.part_of) if name]

    @property
    def gpus(self) -> dict[str, int]:
        """Apart from those of its whole nodes."""
        types = {name for part in self.parts for name in part.gpus}
        return {name: sum(part.gpus.get(name, 0) for part in self.parts) for name in sorted(types)}

    @property
    def starts(self) -> str:
        return _iso(self.parts[0].starts)

    @property
    def ends(self) -> str:
        return _iso(self.parts[0].ends)

    @property
    def active(self) -> bool:
        return self.parts[0].starts <= self.now

    @property
    def whom(self) -> str:
        return ", ".join([*(f"team {name}" for name in self.teams), *self.users]) or "a group"

    @property
    def what(self) -> str:
        whole = [name for part in self.parts for name in part.nodes]
        return described(whole, {part.part_of: part.gpus for part in self.parts if part.part_of}) or "no whole node"


def described(whole: Sequence[str], cards: Mapping[str, Mapping[str, int]]) -> str:
    some = (
        f"{words.listed(words.cards(count, name) for name, count in gpus.items()) or 'some cores'} of {node}"
        for node, gpus in cards.items()
    )
    return ", ".join([*([f"all of {fold(whole)}"] if whole else []), *some])


def _iso(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))


def _is_ours(reservation: Reservation) -> bool:
    return reservation.name.startswith(PREFIX) and MARK in reservation.flags


def grouped(reservations: Iterable[Reservation], now: float, jobs: Sequence[Sequence[str]] = ()) -> list[Listed]:
    """`jobs` has the id and the reservation of each running job. Slurm forgets one that is over within a minute."""
    parts: dict[str, list[Reservation]] = {}
    for it in sorted(reservations, key=lambda it: (it.starts, it.name)):
        if it.name != RESERVATION and not it.name.startswith(FOR_UPDATES) and it.ends > now:
            parts.setdefault(it.name.partition(".")[0] if _is_ours(it) else it.name, []).append(it)
    return [
        Listed(name, tuple(own), now, tuple(job for job, inside in jobs if any(it.name == inside for it in own)))
        for name, own in parts.items()
    ]


def read_reservations(controller: Session) -> list[Listed]:
    reservations = scontrol.parse_reservations(controller.check_output(*AS_SECONDS, *scontrol.RESERVATIONS))
    if not reservations:
        return []
    now = float(controller.check_output("date", "+%s"))
    jobs = controller.check_output("squeue", "--all", "--noheader", "--states=RUNNING", "--format=%i %v")
    return grouped(reservations, now, [line.split(" ", 1) for line in jobs.splitlines()])
