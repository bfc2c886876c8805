"""Stop at a labslurm.yml that can hardly mean what it says, unless the cluster already runs with that."""

from collections.abc import Collection, Iterator
from pathlib import Path

from labslurm.checks.finding import Finding
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.doubts import Doubt, doubts_about
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.file import place_of
from labslurm.errors import InputError
from labslurm.plan.conf_text import parse_slurm_conf

_MOST_REPORTED = 10


def check_change(path: Path | None, previous: Record, wanted: Record, command: str) -> list[Finding]:
    cluster = cluster_of(wanted)
    doubts = doubts_about(wanted.config, cluster)
    if doubts and not command.startswith("rollback"):
        in_force = doubts_about(previous.config, cluster_of(previous)) if previous.installed else []
        known = {doubt.cause for doubt in in_force}
        refuse(path, [doubt for doubt in doubts if doubt.cause not in known])
    doubts += _moved_default(previous, wanted, cluster)
    return [Finding("setting-unclear", (), doubt.cause, doubt.remedy, severity="warning") for doubt in doubts]


def _moved_default(previous: Record, wanted: Record, cluster: Cluster) -> Iterator[Doubt]:
    """Where no partition is marked, a change of their nodes can make another the default."""
    lines = parse_slurm_conf(previous.files.get("slurm.conf", "")).partitions
    before = next((name for name, line in lines.items() if "default" in line), None)
    after = next(partition.name for partition in cluster.partitions if partition.default)
    if before not in (None, after) and not any(partition.default for partition in wanted.config.partitions.values()):
        cause = f"jobs that name no partition will go to {after}, and no longer to {before}"
        yield Doubt(("partitions",), cause, "If that is not meant, give one partition `default: true`.")


def refuse(path: Path | None, doubts: Collection[Doubt]) -> None:
    if doubts:
        first, *others = list(doubts)[: _MOST_REPORTED + 1]
        raise InputError(_placed(path, first), first.remedy, [f"also {_placed(path, other)}" for other in others])


def _placed(path: Path | None, doubt: Doubt) -> str:
    return f"{place_of(path, doubt.keys)}: {doubt.cause}" if path else doubt.cause
