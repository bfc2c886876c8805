"""Taking hosts out of a cluster that goes on."""

from collections.abc import Collection

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.engine.apply import clear_stamps
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.phases.removal import read_membership, stop_units, undo_hosts
from labslurm.render.accepted_gpus import FILE_NAME
from labslurm.transport.session import Session


def remove_hosts(ctx: Change) -> None:
    if ctx.has_work:
        take_out(ctx, ctx.record, ctx.options.remove)


def take_out(ctx: Context, record: Record, names: Collection[str]) -> None:
    """A host that is still in `record` only stops computing."""
    reachable = [name for name in names if name in ctx.pool.sessions and ctx.pool[name].alive]
    for name in set(names) - set(reachable):
        ctx.report.warn(
            f"{name} cannot be reached and keeps the munge key: delete {paths.MUNGE_KEY} there, "
            "or run `labslurm rotate-key`"
        )

    def stop_computing(session: Session) -> None:
        clear_stamps(session, ["slurmd.loaded"])
        stop_units(session, ["slurmd"])
        session.call("remove", paths=[f"{record.layout.config_dir}/{FILE_NAME}", "/etc/logrotate.d/slurmd"])
        clear_stamps(session, ["slurmd", "slurm_config"])

    def shut_out(session: Session) -> None:
        """First, so that the key is gone even from a host where the rest fails."""
        stop_units(session, ["slurmd", "munge"])
        session.call("remove", paths=[paths.MUNGE_KEY, paths.STAGED_MUNGE_KEY])

    ours = [name for name in reachable if _is_ours(ctx.pool[name], record)]
    gone = [name for name in ours if name not in record.hosts]
    ctx.pool.each(set(ours) - set(gone), stop_computing)
    ctx.pool.each(gone, shut_out)
    undo_hosts(ctx, record, gone, "Retiring hosts", for_good=False)


def _is_ours(session: Session, record: Record) -> bool:
    """Another machine may have taken over a dead node's address."""
    mark = read_membership(session)
    return mark is not None and mark.cluster_id == record.cluster_id
