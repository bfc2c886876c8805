"""What a notebook may ask for, and the batch job that asks for it."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from labslurm.onhost.lab import words
from labslurm.onhost.lab.cards import Cards, cards_of
from labslurm.onhost.lab.errors import UsageError
from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.nodes import Partition
from labslurm.onhost.lab.ownership import SPARE
from labslurm.onhost.lab.request import partitions_in
from labslurm.onhost.lab.site import Site
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.web.settings import Settings

NAME, LOG = "web-notebook", ".web-notebook.log"
HOURS = (1, 2, 4, 8, 12, 24, 48)
# Where Slurm hides the nodes, there are no types to offer.
ANY, MOST_OF_ANY = "*", 8


@dataclass(frozen=True)
class Offer:
    """Cards of one type, or their shards."""

    type: str
    memory_mb: int | None
    total: int
    free: int
    most: int  # on one node, or of one card
    kind: Literal["", "shard", "spare"] = ""

    @property
    def value(self) -> str:
        return f"{self.kind}:{self.type}".lstrip(":")


def offers(snapshot: Snapshot, site: Site, groups: Collection[str]) -> list[Offer]:
    rows = [it for it in cards_of(snapshot, site) if not it.groups or not set(it.groups).isdisjoint(groups)]
    rows = [it for it in rows if it.access != "forbidden"]
    mine = [it for it in rows if it.owner in ("", snapshot.viewer.account)]
    return [
        *(_whole(own) for own in _by_type(mine)),
        *(_shards(own) for own in _by_type([it for it in mine if it.shards_per_card])),
        *(replace(_whole(own), kind="spare") for own in _by_type([it for it in rows if it not in mine])),
    ]


def _by_type(rows: list[Cards]) -> list[list[Cards]]:
    return [[it for it in rows if it.type == name] for name in sorted({it.type for it in rows})]


def _whole(rows: list[Cards]) -> Offer:
    totals = [it.total for it in rows]
    return Offer(rows[0].type, rows[0].memory_mb, sum(totals), sum(it.free for it in rows), max(totals))


def _shards(rows: list[Cards]) -> Offer:
    total, free = sum(it.total * it.shards_per_card for it in rows), sum(it.free_shards for it in rows)
    return Offer(rows[0].type, rows[0].memory_mb, total, free, max(it.shards_per_card for it in rows), "shard")


def notebooks_of(snapshot: Snapshot, user: str) -> list[Job]:
    return [job for job in snapshot.jobs if (job.user, job.name) == (user, NAME) and job.state != "COMPLETING"]


def options(snapshot: Snapshot, site: Site, groups: Collection[str], gpu: str, count: str, hours: str) -> list[str]:
    """From the form's fields, none of which reaches sbatch unless it was on offer."""
    if hours not in map(str, HOURS):
        raise UsageError("Choose one of the times on the list.")
    chosen = [f"--time={hours}:00:00"]
    if not gpu:
        return chosen
    offer = next((it for it in offers(snapshot, site, groups) if it.value == gpu), None)
    if offer is None and gpu != ANY:
        raise UsageError("The cluster has no such card for you.")
    most = offer.most if offer else MOST_OF_ANY
    if count not in map(str, range(1, most + 1)):
        if offer and offer.kind == "shard":
            raise UsageError(f"A notebook's shards are of one card, so it can have {words.shards(most)} at most.")
        raise UsageError(
            f"A notebook runs on one node, so it can have {words.cards(most, offer.type if offer else '')} at most."
        )
    if offer is None:
        return [f"--gres=gpu:{count}", *chosen]
    chosen.insert(0, f"--gres={'shard' if offer.kind == 'shard' else 'gpu'}:{offer.type}:{count}")
    usual = [it.name for it in partitions_in("", snapshot)]
    if offer.kind == "spare":
        return [*chosen, f"--partition={','.join([*usual, SPARE])}"]
    fitting = [it.name for it in _partitions(snapshot, groups, offer.type, 1 if offer.kind else int(count), int(hours))]
    return [*chosen, *(f"--partition={name}" for name in fitting[:1] if set(usual).isdisjoint(fitting))]


def _partitions(snapshot: Snapshot, groups: Collection[str], gpu: str, count: int, hours: int) -> list[Partition]:
    having = {name for node in snapshot.nodes.values() if node.gpus.get(gpu, 0) >= count for name in node.partitions}
    others = snapshot.ownership.teams.keys() - {snapshot.viewer.account}
    return [
        it
        for it in snapshot.partitions.values()
        if it.name in having and it.state == "UP" and (it.max_seconds or 3600 * hours) >= 3600 * hours
        if not it.groups or not set(it.groups).isdisjoint(groups)
        if it.name not in others and not snapshot.ownership.is_spare(it.name)
    ]


def command(chosen: list[str], home: str) -> list[str]:
    fixed = [f"--job-name={NAME}", "--nodes=1", "--no-requeue", f"--chdir={home}", f"--output={LOG}"]
    return ["sbatch", "--parsable", *chosen, *fixed]


def script(settings: Settings) -> str:
    """A login shell, so that the notebook has the modules and variables of the user's profile."""
    python = ["/opt/labslurm-jupyter/bin/python", "-I", "-", settings.api_url, *map(str, settings.notebook_ports)]
    source = Path(__file__).with_name("launcher.py").read_text("utf-8")
    return f"#!/bin/bash -l\nexec {shlex.join(python)} <<'END_OF_LAUNCHER'\n{source}END_OF_LAUNCHER\n"
