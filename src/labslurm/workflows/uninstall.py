"""`labslurm uninstall`: the hosts as they were, and the data kept."""

import glob
import secrets
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.cluster.record import Record, parse_record
from labslurm.engine.apply import run_work
from labslurm.engine.context import Context
from labslurm.engine.drains import drain_with_reasons, release, wait_until_empty
from labslurm.engine.gather import Contact
from labslurm.engine.presence import gather_hosts, powered_down, wake_powered_down, why_away
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import Job
from labslurm.phases.containers import check_containers
from labslurm.phases.undo import undo_hosts
from labslurm.plan.leftovers import DataSet, Kind, slurm_data
from labslurm.plan.service import UNINSTALLING
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session


@dataclass(frozen=True)
class Removal:
    cluster: str
    contact: Contact
    situation: Situation
    hosts: tuple[str, ...]
    asleep: tuple[str, ...]
    away: Mapping[str, str]  # with why
    # With the hosts that have it.
    kept: Mapping[DataSet, tuple[str, ...]]
    deleted: tuple[DataSet, ...]
    jobs: tuple[Job, ...]

    @property
    def has_work(self) -> bool:
        return bool(self.hosts or self.asleep or self.deleted)


def plan_removal(ctx: Context, contact: Contact, delete: Collection[Kind], wait: bool) -> Removal:
    controller = ctx.pool[contact.controller]
    standing = controller.read(paths.RECORD) is not None
    if not standing:
        if (last := controller.read(paths.LAST_RECORD)) is None:
            raise LabslurmError(f"{contact.controller}: labslurm has installed no cluster there")
        contact = replace(contact, record=parse_record(last))
    record, situation = contact.record, gather_hosts(ctx, contact)
    hosts = _to_undo(situation, standing)
    removal = Removal(
        cluster=record.config.cluster if record.installed else ctx.spec.config.cluster,
        contact=contact,
        situation=situation,
        hosts=tuple(hosts),
        asleep=tuple(sorted(powered_down(situation))),
        away={name: why_away(situation, name) for name in _away(situation) if name not in powered_down(situation)},
        kept={},
        deleted=(),
        jobs=situation.slurm.jobs if situation.slurm else (),
    )
    refuse_faults([*_check(ctx, situation, hosts), *_check_jobs(situation, hosts, wait)])
    data = _find_data(ctx, record, contact.controller, hosts)
    return replace(
        removal,
        kept={it: names for it, names in data.items() if it.kind not in delete},
        deleted=tuple(it for it in data if it.kind in delete),
    )


def uninstall(ctx: Context, removal: Removal, wait_seconds: float | None) -> list[str]:
    """Return the hosts that are left to do. The controller goes last: the others need its directory and folders."""
    contact, record, controller = removal.contact, removal.contact.record, removal.contact.controller
    situation = wake_powered_down(ctx, contact, removal.situation)
    hosts = _to_undo(situation, controller in removal.hosts)
    if removal.asleep:
        refuse_faults(_check(ctx, situation, hosts))
    if situation.slurm:
        _empty_the_nodes(ctx, controller, wait_seconds)
    last = {controller, record.file_server} if record.installed else {controller}
    undo_hosts(ctx, record, [name for name in hosts if name not in last], "Restoring the hosts", for_good=True)
    undo_hosts(ctx, record, [name for name in hosts if name in last], "Restoring the controller", for_good=True)
    if removal.deleted:
        with ctx.report.phase("Deleting the data") as phase:
            patterns = [f"{glob.escape(it.folder)}/{name}" for it in removal.deleted for name in it.names]
            variables = {"retire_patterns": patterns, "retire_empty_folders": [it.folder for it in removal.deleted]}
            run_work(ctx, {controller: {"retire": {"retire_units": [], "retire_files": [], **variables}}}, phase.detail)
    left = _away(situation)
    _close_record(ctx.pool[controller], record, left, any(it.kind == "state" for it in removal.kept))
    return left


def _to_undo(situation: Situation, with_controller: bool) -> list[str]:
    """By membership and not by the record, which lacks the hosts of an install that was interrupted."""
    ours = {
        name
        for name, facts in situation.facts.items()
        if facts.membership and facts.membership.cluster_id == situation.record.cluster_id
    }
    return [name for name in situation.facts if name in ours or (with_controller and name == situation.controller)]


def _away(situation: Situation) -> list[str]:
    known = situation.record.hosts if situation.record.installed else situation.hosts
    return [name for name in known if name not in situation.facts]


def _check(ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterator[Finding]:
    record = situation.record
    for name in () if record.installed else hosts:
        facts, builds = situation.facts[name], f"{record.layout.builds_dir}/"
        if "old_slurm" in facts.stamped or any(not path.startswith(builds) for path in facts.slurm_programs):
            cause = "its own Slurm has not been taken over yet, and needs the munge key and files that would go"
            yield Finding("half-adopted", (name,), cause, "Finish `labslurm install --adopt` first.")
    yield from check_containers(ctx, situation.facts, hosts)
    for feature in ctx.features:
        yield from feature.check_leaving(ctx, situation, hosts)


def _check_jobs(situation: Situation, hosts: Collection[str], wait: bool) -> Iterator[Finding]:
    if situation.slurm is None:
        if busy := tuple(name for name in hosts if situation.facts[name].job_steps):
            cause = "jobs run there, and slurmctld does not answer"
            yield Finding("jobs-running", busy, cause, "Run `labslurm install`, which starts it, and let them end.")
    elif not wait and (running := [job for job in situation.slurm.jobs if job.nodes]):
        yield _still_running(running)


def _still_running(jobs: Collection[Job]) -> Finding:
    remedy = "Cancel them, or pass --wait to start no more and wait for these."
    return Finding("jobs-running", (), "jobs are running", remedy, tuple(map(str, jobs))[:10])


def _empty_the_nodes(ctx: Context, name: str, wait_seconds: float | None) -> None:
    controller = ctx.pool[name]
    nodes = slurm.read_nodes(controller)
    # A node that is only down would come back by itself, and take a job.
    drain_with_reasons(ctx, name, {node: UNINSTALLING for node, state in nodes.items() if "DRAIN" not in state.states})
    if wait_seconds is not None:
        wait_until_empty(ctx, name, nodes, wait_seconds)
    elif running := slurm.read_state(controller).jobs_on(nodes):
        serving = [node for node, state in nodes.items() if not state.out_of_service]
        release(controller, [state for node, state in slurm.read_nodes(controller).items() if node in serving])
        refuse_faults([_still_running(running)])


def _find_data(ctx: Context, record: Record, controller: str, hosts: Collection[str]) -> dict[DataSet, tuple[str, ...]]:
    def find(session: Session) -> list[DataSet]:
        is_controller = session.name == controller
        data = [*slurm_data(record.layout, is_controller)]
        data += [it for feature in ctx.features for it in feature.kept(record, is_controller)]
        folders = [it.folder for it in data]
        filled = session.run("find", "-H", *folders, "-maxdepth", "0", "!", "-empty").stdout.splitlines()
        return [it for it in data if it.folder in filled]

    found = ctx.pool.each(dict.fromkeys([controller, *hosts]), find)
    return {it: tuple(name for name in found if it in found[name]) for data in found.values() for it in data}


def _close_record(controller: Session, record: Record, left: Collection[str], keeps_state: bool) -> None:
    """The last record stays while it has a use: to undo a host that was away, or to tell whose the kept state is."""
    if left or keeps_state:
        hosts = {name: host for name, host in record.hosts.items() if host.is_controller or name in left}
        last = record.but(hosts=hosts, generations=record.generations[-1:], key_id=secrets.token_hex(8))
        controller.write(paths.LAST_RECORD, last.model_dump_json(indent=1).encode())
    else:
        controller.call("remove", paths=[paths.LAST_RECORD])
    controller.call("remove", paths=[paths.RECORD])
    controller.run("rmdir", paths.HOME)
