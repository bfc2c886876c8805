"""Every card of the cluster as one tile."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from labslurm.onhost.lab.cards import Cards, cards_of
from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.nodes import Node
from labslurm.onhost.lab.site import Site
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.web.readings import Reading, Readings

# "blocked" is a card that nobody holds and no job could get, on a node that is in service.
State = Literal["free", "busy", "idle", "blocked", "out"]


@dataclass(frozen=True)
class Tile:
    state: State
    cards: Cards
    job: Job | None = None  # None also where Slurm hides it
    reading: Reading | None = None
    shards_used: int = 0  # of a card that jobs share


@dataclass(frozen=True)
class Panel:
    node: Node
    tiles: list[Tile]
    owner: str = ""  # a team


def panels(snapshot: Snapshot, site: Site, readings: Readings, idle_seconds: int) -> list[Panel]:
    """The nodes with cards come first."""
    tiles: dict[str, list[Tile]] = {name: [] for name in snapshot.nodes}
    jobs = {job.id: job for job in snapshot.holding}
    unread = {key: iter(found) for key, found in readings.items()}

    def held(cards: Cards) -> Iterator[Tile]:
        for holder in cards.holders:
            job = jobs[holder.job]
            has_had_time = snapshot.taken - (job.starts or snapshot.taken) >= idle_seconds
            for _ in range(holder.gpus):
                reading = next(unread.get((cards.node, job.number), iter(())), None)
                yield Tile("idle" if reading and reading.is_quiet and has_had_time else "busy", cards, job, reading)

    for cards in cards_of(snapshot, site):
        whole = cards.used - len(cards.split)
        known = list(held(cards))[:whole]
        tiles[cards.node] += [
            *known,
            *[Tile("busy", cards)] * (whole - len(known)),
            *(Tile("busy", cards, shards_used=used) for used in cards.split),
            *[Tile("free", cards)] * cards.free,
            *[Tile("out" if cards.out_of_service else "blocked", cards)] * (cards.total - cards.used - cards.free),
        ]
    every = (Panel(snapshot.nodes[name], own, snapshot.ownership.owner_of(name)) for name, own in tiles.items())
    return sorted(every, key=lambda it: not it.tiles)
