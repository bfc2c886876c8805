"""Taking hosts out of a cluster that goes on."""

from collections.abc import Collection

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.operations.apply import clear_stamps
from labslurm.operations.run import Run
from labslurm.operations.undo import read_membership, stop_units, undo_hosts
from labslurm.remote.session import Session
from labslurm.render.accepted_gpus import FILE_NAME


def retire_hosts(run: Run, record: Record, names: Collection[str]) -> None:
    """A host that is still in `record` only stops computing."""
    reachable = [name for name in names if name in run.fleet.sessions and run.fleet[name].alive]
    for name in set(names) - set(reachable):
        run.report.warn(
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

    ours = [name for name in reachable if _is_ours(run.fleet[name], record)]
    gone = [name for name in ours if name not in record.hosts]
    run.fleet.each(set(ours) - set(gone), stop_computing)
    run.fleet.each(gone, shut_out)
    undo_hosts(run, record, gone, "Retiring hosts", for_good=False)


def _is_ours(session: Session, record: Record) -> bool:
    """Another machine may have taken over a dead node's address."""
    mark = read_membership(session)
    return mark is not None and mark.cluster_id == record.cluster_id
