"""Which daemons must restart or reload, judged by what they have loaded and not only by what is on disk."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from labslurm.cluster.record import Record
from labslurm.plan.conf_changes import Need
from labslurm.plan.stamps import Observed
from labslurm.plan.steps import Step, config_paths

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


def loaded_digest(step: Step, files: Mapping[str, str]) -> str:
    return hashlib.sha256(json.dumps([step.digest, files], sort_keys=True).encode()).hexdigest()


def plan_restarts(
    previous: Record,
    wanted: Record,
    change: Need,
    steps: Sequence[Step],
    observed: Mapping[str, Observed],
    held: frozenset[str],
    cut_off: Collection[str],
) -> Restarts:
    """`held` are nodes whose slurmd may rightly refuse to start, so that its being down is no work.

    `cut_off` are hosts whose daemons have lost touch, and would take minutes to try again by themselves.
    """
    needs = {
        (step.role, step.host): Need.RESTART
        if step.host in cut_off
        else _need(step, observed[step.host], previous, wanted, change, step.host in held)
        for step in steps
        if step.role in DAEMONS
    }
    slurmctld = needs["slurmctld", wanted.controller] >= Need.RESTART
    threshold = Need.RELOAD if slurmctld else Need.RESTART
    slurmds = tuple(host for (daemon, host), need in needs.items() if daemon == "slurmd" and need >= threshold)
    return Restarts(slurmctld, slurmds, reload=not slurmctld and Need.RELOAD in needs.values())


def _need(step: Step, observed: Observed, previous: Record, wanted: Record, change: Need, held: bool) -> Need:
    stamp = observed.stamps.get(loaded_name(step.role))
    running = observed.units[step.role].active or (held and step.role == "slurmd")
    if stamp is None or not running:
        return Need.RESTART
    # A file that was touched since may have been loaded by a person, whatever it says now.
    if observed.changed(stamp, config_paths(wanted), ("digest", "modified")):
        return Need.RESTART
    if stamp.inputs == loaded_digest(step, wanted.files):
        return Need.NOTHING
    if stamp.inputs == loaded_digest(step, previous.files) and change <= Need.RELOAD:
        return Need.RELOAD
    return Need.RESTART
