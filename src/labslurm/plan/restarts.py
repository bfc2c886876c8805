"""Which daemons must restart or reload, judged by what they have loaded and not only by what is on disk."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from labslurm.cluster.record import Record
from labslurm.plan.conf_needs import Need
from labslurm.plan.stamps import Observed
from labslurm.plan.tasks import Task, config_paths

DAEMONS = ("slurmctld", "slurmd")


@dataclass(frozen=True)
class Restarts:
    slurmctld: bool = False
    slurmds: tuple[str, ...] = ()
    reload: bool = False
    controller_first: bool = False

    def __bool__(self) -> bool:
        return self.slurmctld or self.reload or bool(self.slurmds)


def loaded_name(daemon: str) -> str:
    return f"{daemon}.loaded"


def loaded_digest(task: Task, files: Mapping[str, str]) -> str:
    digest = hashlib.sha256(f'["{task.digest}", '.encode())
    digest.update(_closing_json(tuple(sorted(files.items()))))
    return digest.hexdigest()


@lru_cache(maxsize=4)
def _closing_json(files: tuple[tuple[str, str], ...]) -> bytes:
    """The stamp is of `[digest, files]` as JSON. The files are long, and the same for every host."""
    return f"{json.dumps(dict(files))}]".encode()


def plan_restarts(
    previous: Record,
    wanted: Record,
    change: Need,
    tasks: Sequence[Task],
    observed: Mapping[str, Observed],
    held: frozenset[str],
    cut_off: Collection[str],
) -> Restarts:
    """`held` are nodes whose slurmd may rightly refuse to start, so that its being down is no work.

    `cut_off` are hosts whose daemons have lost touch, and would take minutes to try again by themselves.
    """
    needs = {
        (task.role, task.host): Need.RESTART
        if task.host in cut_off
        else _need(task, observed[task.host], previous, wanted, change, task.host in held)
        for task in tasks
        if task.role in DAEMONS
    }
    slurmctld = needs["slurmctld", wanted.controller] >= Need.RESTART
    threshold = Need.RELOAD if slurmctld else Need.RESTART
    slurmds = tuple(host for (daemon, host), need in needs.items() if daemon == "slurmd" and need >= threshold)
    return Restarts(slurmctld, slurmds, reload=not slurmctld and Need.RELOAD in needs.values())


def _need(task: Task, observed: Observed, previous: Record, wanted: Record, change: Need, held: bool) -> Need:
    stamp = observed.stamps.get(loaded_name(task.role))
    running = observed.units[task.role].active or (held and task.role == "slurmd")
    if stamp is None or not running:
        return Need.RESTART
    # A file that was touched since may have been loaded by a person, whatever it says now.
    if observed.changed(stamp, config_paths(wanted), ("digest", "modified")):
        return Need.RESTART
    if stamp.inputs == loaded_digest(task, wanted.files):
        return Need.NOTHING
    if stamp.inputs == loaded_digest(task, previous.files) and change <= Need.RELOAD:
        return Need.RELOAD
    return Need.RESTART
