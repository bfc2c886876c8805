"""`labslurm uninstall`: the hosts as they were, and the data kept."""

import glob
import secrets
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.cluster.record import parse_record
from labslurm.engine.apply import run_work
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Kind, data_of
from labslurm.engine.drains import drain_with_reasons, release, wait_until_empty
from labslurm.engine.presence import gather_hosts, powered_down
from labslurm.engine.workflow import Workflow
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import Job
from labslurm.phases.containers import check_containers
from labslurm.phases.removal import undo_hosts
from labslurm.plan.service import UNINSTALLING
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session
from labslurm.workflows.waking import wake_powered_down


@dataclass(kw_only=True)
class Uninstall(Context):
    contact: Contact
    delete: Collection[Kind]
    wait_seconds: float | None  # None where running jobs are not waited for
    has_record: bool = True  # False once an earlier run has done the controller
    situation: Situation = field(init=False)
    asleep: Collection[str] = ()
    data: Mapping[DataSet, tuple[str, ...]] = field(default_factory=dict)  # with the hosts that have it

    @property
    def cluster(self) -> str:
        return (self.contact.record.config if self.contact.record.installed else self.spec.config).cluster

    @property
    def hosts(self) -> list[str]:
        return _to_undo(self.situation, self.has_record)

    @property
    def away(self) -> list[str]:
        known = self.situation.record.hosts if self.situation.record.installed else self.situation.hosts
        return [name for name in known if name not in self.situation.facts]

    @property
    def deleted(self) -> list[DataSet]:
        return [it for it in self.data if it.kind in self.delete]

    @property
    def has_work(self) -> bool:
        return bool(self.hosts or self.asleep or self.deleted)


def uninstall(ctx: Uninstall, confirm: Callable[[Uninstall], None]) -> None:
    workflow = Workflow[Uninstall](
        before=(find_cluster, check_removal, find_data, confirm),
        change=(wake_nodes, empty_the_nodes, restore_hosts, delete_data, close_record),
    )
    workflow.run(ctx)


def find_cluster(ctx: Uninstall) -> None:
    controller = ctx.pool[ctx.contact.controller]
    if controller.read(paths.RECORD) is None:
        if (last := controller.read(paths.LAST_RECORD)) is None:
            raise LabslurmError(f"{controller.name}: labslurm has installed no cluster there")
        ctx.contact, ctx.has_record = replace(ctx.contact, record=parse_record(last)), False
    ctx.situation = gather_hosts(ctx, ctx.contact)
    ctx.asleep = powered_down(ctx.situation)


def check_removal(ctx: Uninstall) -> None:
    jobs = _check_jobs(ctx.situation, ctx.hosts, ctx.wait_seconds is not None)
    refuse_faults([*_check(ctx, ctx.situation, ctx.hosts), *jobs])


def find_data(ctx: Uninstall) -> None:
    def find(session: Session) -> list[DataSet]:
        data = data_of(ctx, ctx.contact.record, session.name == ctx.contact.controller)
        folders = [it.folder for it in data]
        filled = session.run("find", "-H", *folders, "-maxdepth", "0", "!", "-empty").stdout.splitlines()
        return [it for it in data if it.folder in filled]

    # A host that an interrupted run has restored is no longer a member, and still has its data.
    recorded = [name for name in ctx.contact.record.hosts if name in ctx.situation.facts]
    found = ctx.pool.each(dict.fromkeys([ctx.contact.controller, *ctx.hosts, *recorded]), find)
    ctx.data = {it: tuple(name for name in found if it in found[name]) for data in found.values() for it in data}


def wake_nodes(ctx: Uninstall) -> None:
    if ctx.asleep:
        ctx.situation = wake_powered_down(ctx, ctx.contact, ctx.situation)
        refuse_faults(_check(ctx, ctx.situation, ctx.hosts))


def empty_the_nodes(ctx: Uninstall) -> None:
    if ctx.situation.slurm is None:
        return
    controller = ctx.pool[name := ctx.contact.controller]
    nodes = slurm.read_nodes(controller)
    # A node that is only down would come back by itself, and take a job.
    drain_with_reasons(ctx, name, {node: UNINSTALLING for node, state in nodes.items() if "DRAIN" not in state.states})
    if ctx.wait_seconds is not None:
        wait_until_empty(ctx, name, nodes, ctx.wait_seconds)
    elif running := slurm.read_state(controller).jobs_on(nodes):
        serving = [node for node, state in nodes.items() if not state.out_of_service]
        release(controller, [state for node, state in slurm.read_nodes(controller).items() if node in serving])
        refuse_faults([_still_running(running)])


def restore_hosts(ctx: Uninstall) -> None:
    """The controller goes last: the others need its directory and folders."""
    record, controller = ctx.contact.record, ctx.contact.controller
    last = {controller, record.file_server} if record.installed else {controller}
    undo_hosts(ctx, record, [name for name in ctx.hosts if name not in last], "Restoring the hosts", for_good=True)
    undo_hosts(ctx, record, [name for name in ctx.hosts if name in last], "Restoring the controller", for_good=True)


def delete_data(ctx: Uninstall) -> None:
    if ctx.deleted:
        patterns = [f"{glob.escape(it.folder)}/{name}" for it in ctx.deleted for name in it.names]
        given = {"units": [], "files": [], "patterns": patterns, "empty_folders": [it.folder for it in ctx.deleted]}
        variables = {f"retire_{key}": value for key, value in given.items()}
        with ctx.report.phase("Deleting the data") as phase:
            run_work(ctx, {ctx.contact.controller: {"retire": variables}}, phase.detail)


def close_record(ctx: Uninstall) -> None:
    """The last record stays while it has a use: to undo a host that was away, or to tell whose the kept state is."""
    record, controller = ctx.contact.record, ctx.pool[ctx.contact.controller]
    if ctx.away or any(it.kind == "state" and it not in ctx.deleted for it in ctx.data):
        hosts = {name: host for name, host in record.hosts.items() if host.is_controller or name in ctx.away}
        last = record.but(hosts=hosts, generations=record.generations[-1:], key_id=secrets.token_hex(8))
        controller.write(paths.LAST_RECORD, last.model_dump_json(indent=1).encode())
    else:
        controller.call("remove", paths=[paths.LAST_RECORD])
    controller.call("remove", paths=[paths.RECORD])
    controller.run("rmdir", paths.HOME)


def _to_undo(situation: Situation, with_controller: bool) -> list[str]:
    """By membership and not by the record, which lacks the hosts of an install that was interrupted."""
    ours = {
        name
        for name, facts in situation.facts.items()
        if facts.membership and facts.membership.cluster_id == situation.record.cluster_id
    }
    return [name for name in situation.facts if name in ours or (with_controller and name == situation.controller)]


def _check(ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterator[Finding]:
    record = situation.record
    for name in () if record.installed else hosts:
        facts, builds = situation.facts[name], f"{record.layout.builds_dir}/"
        if "old_slurm" in facts.stamped or any(not path.startswith(builds) for path in facts.slurm_programs):
            cause = "its own Slurm has not been taken over yet, and needs the munge key and files that would go"
            yield Finding("half-adopted", (name,), cause, "Finish `labslurm install --adopt` first.")
    yield from check_containers(ctx, situation.facts, hosts)
    for feature in ctx.features:
        yield from feature.validate_removal(ctx, situation, hosts)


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
