"""Stop at a labslurm.yml that can hardly mean what it says, unless the cluster already runs with that."""

from collections.abc import Collection
from pathlib import Path

from labslurm.checks.finding import Finding
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.doubts import Doubt, doubts_about
from labslurm.cluster.record import Record
from labslurm.errors import InputError
from labslurm.spec.config_file import place_of

_MOST_REPORTED = 10


def check_change(path: Path | None, previous: Record, wanted: Record, command: str) -> list[Finding]:
    doubts = doubts_about(wanted.config, cluster_of(wanted))
    if doubts and not command.startswith("rollback"):
        in_force = doubts_about(previous.config, cluster_of(previous)) if previous.installed else []
        known = {doubt.cause for doubt in in_force}
        refuse(path, [doubt for doubt in doubts if doubt.cause not in known])
    return [Finding("setting-unclear", (), doubt.cause, doubt.remedy, severity="warning") for doubt in doubts]


def refuse(path: Path | None, doubts: Collection[Doubt]) -> None:
    if doubts:
        first, *others = list(doubts)[: _MOST_REPORTED + 1]
        raise InputError(_placed(path, first), first.remedy, [f"also {_placed(path, other)}" for other in others])


def _placed(path: Path | None, doubt: Doubt) -> str:
    return f"{place_of(path, doubt.keys)}: {doubt.cause}" if path else doubt.cause
