"""Stopping Slurm on hosts that have left the cluster, and taking the munge key off them."""

from collections.abc import Collection, Mapping
from typing import Any

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.facts.host import Membership
from labslurm.facts.units import parse_units
from labslurm.operations.apply import clear_stamps, run_work
from labslurm.operations.run import Run
from labslurm.plan.steps import config_paths
from labslurm.remote.session import Session
from labslurm.render.accepted_gpus import FILE_NAME


def retire_hosts(run: Run, record: Record, names: Collection[str]) -> None:
    """A host that is still in `record` only stops computing."""
    reachable = [name for name in names if name in run.fleet.sessions and run.fleet[name].alive]
    for name in set(names) - set(reachable):
        run.report.warn(f"{name} cannot be reached and keeps the munge key: delete {paths.MUNGE_KEY} there, or wipe it")

    def inputs(session: Session) -> dict[str, dict[str, list[str]]]:
        units = ["slurmd"]
        files = [f"{record.layout.config_dir}/{FILE_NAME}", "/etc/logrotate.d/slurmd"]
        if session.name not in record.hosts:
            units.append("munge")
            files += [paths.MUNGE_KEY, *config_paths(record)]
        clear_stamps(session, [*units, "slurmd.loaded", "slurm_config"])
        states = parse_units(
            units, session.call("observe", stamps=paths.STAMPS, paths=[], texts=[], units=units)["units"]
        )
        return {"retire": {"retire_units": [unit for unit in units if states[unit].exists], "retire_files": files}}

    def leave(session: Session) -> None:
        if session.name not in record.hosts and (mark := _membership(session)):
            session.write(paths.MEMBERSHIP, mark.model_copy(update={"cluster_id": None}).model_dump_json().encode())

    ours = [name for name in reachable if _is_ours(run.fleet[name], record)]
    if ours:
        with run.report.phase("Retiring hosts", len(ours)) as phase:
            gone = run.fleet.each([name for name in ours if name not in record.hosts], _stamped)
            work: dict[str, dict[str, Mapping[str, Any]]] = {name: {} for name in ours}
            for more in (run.fleet.each(ours, inputs), *(part.leaving(record, gone) for part in run.parts)):
                for name, roles in more.items():
                    work[name].update(roles)
            run_work(run, work, phase.detail)
            run.fleet.each(gone, lambda session: clear_stamps(session, work[session.name]))
            run.fleet.each(ours, leave)
            phase.advance(len(ours))


def _stamped(session: Session) -> list[str]:
    return session.run("ls", paths.STAMPS).stdout.split()


def _membership(session: Session) -> Membership | None:
    content = session.read(paths.MEMBERSHIP)
    return Membership.model_validate_json(content) if content else None


def _is_ours(session: Session, record: Record) -> bool:
    """Another machine may have taken over a dead node's address."""
    mark = _membership(session)
    return mark is not None and mark.cluster_id == record.cluster_id
