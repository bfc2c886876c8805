"""Whether a backup may be restored onto these hosts."""

from collections.abc import Collection, Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.hostlist import fold

_SPARE_MB = 500


def check_restore_finished(record: Record, command: str) -> Iterator[Finding]:
    is_move = bool(record.restore and record.restore.moved_from)
    if record.restoring and command != (own := "move-controller" if is_move else "restore"):
        cause = f"{'the move to' if is_move else 'a restore of'} it has not finished"
        remedy = f"Run the same `labslurm {own}` again."
        yield Finding("restore-unfinished", (record.controller,), cause, remedy)


def check_owner(clusters: Mapping[str, str | None], record: Record) -> Iterator[Finding]:
    if strangers := [name for name, cluster in clusters.items() if cluster not in (None, record.cluster_id)]:
        yield Finding(
            "foreign-backup",
            tuple(strangers),
            f"it belongs to another cluster than the backup, which is of {fold(record.hosts)}",
            "Use a backup of this cluster, or the inventory of that one.",
        )


def check_away(nodes: Collection[str], skipped: Collection[str]) -> Iterator[Finding]:
    if unseen := sorted(set(nodes) - set(skipped)):
        yield Finding(
            "jobs-unseen",
            tuple(unseen),
            "it is out of reach or not in the inventory, and slurmctld would end any job there that is newer than the "
            "backup",
            f"Bring it back. If it is off, asleep or gone, pass --skip '{fold(unseen)}'.",
        )


def check_room(controller: str, free_bytes: int, backup_bytes: int) -> Iterator[Finding]:
    """For the archive, what it unpacks to, and the copy of that in its place."""
    needed, free = 3 * backup_bytes // 2**20 + _SPARE_MB, free_bytes // 2**20
    if free < needed:
        cause = f"too little disk: /var/lib has {free} MB free and the restore needs {needed}"
        yield Finding("disk-full", (controller,), cause, "Free some space there.")
