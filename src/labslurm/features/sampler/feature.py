"""What jobs do with their cards: a sampler on each node, and the collector on the controller that they report to."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from labslurm.catalog.digests import digest_of
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.cluster.tokens import token
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Port, Requirement, Task
from labslurm.render.accepted_gpus import FILE_NAME
from labslurm.transport.session import Session

SAMPLER, COLLECTOR = "sampler", "collector"
PORT = 296  # Below 1024, so that no user can listen in the collector's place.
CLAIM = "its samples reach the controller"
_LIBEXEC = "/usr/local/libexec/labslurm"
_PROGRAMS = {SAMPLER: f"{_LIBEXEC}/sample-gpus", COLLECTOR: f"{_LIBEXEC}/collect-samples"}
_MODULES = {
    SAMPLER: ("sampler", "sample_link", "check_gpus", "gpu_metrics", "gpu_readings", "job_cgroups", "textfile", "xids"),
    COLLECTOR: ("collector", "sample_link", "idle_jobs", "job_summary", "job_tally", "running_jobs", "mail", "sssd"),
}


class SamplerFeature(Feature):
    name = "sampler"
    roles = tuple(Role(role, off={f"{role}_enabled": False}) for role in (COLLECTOR, SAMPLER))
    needs = ("mail",)

    def __init__(self) -> None:
        self._minors: tuple[Record | None, Mapping[str, list[int]]] = None, {}

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        wanted: dict[str, dict[str, Any]] = {}
        address, idle = record.hosts[record.controller].address, record.config.idle_gpus
        if record.config.samples_jobs and host == record.controller:
            yield Port(PORT)
            limits = {"warn_minutes": idle.warn_minutes or 0, "cancel_minutes": idle.cancel_minutes or 0}
            wanted[COLLECTOR] = {"cluster": record.config.cluster, "address": address, **limits}
        if record.config.samples_jobs and host in record.nodes:
            cards = {
                "accepted_gpus": f"{record.layout.config_dir}/{FILE_NAME}",
                "minors": self._minors_of(record, host),
            }
            wanted[SAMPLER] = {"node": host, "collector": address, **cards}
        for role in (COLLECTOR, SAMPLER):
            if role in wanted:
                yield _task(record, host, role, wanted[role])
            elif role in situation.facts[host].stamped:
                yield Task(host, role, {f"{role}_enabled": False}, undoes=True)

    def _minors_of(self, record: Record, host: str) -> list[int]:
        if self._minors[0] is not record:
            self._minors = record, {node.name: minors_by_index(node) for node in cluster_of(record).nodes}
        return self._minors[1][host]

    @at("planned")
    def explain(self, ctx: Change) -> None:
        idle = ctx.record.config.idle_gpus
        if idle.cancel_minutes and ctx.todos(COLLECTOR):
            way = "by mail" if ctx.record.config.notify.mail else "in the job's output or terminal, as there is no mail"
            ctx.add_to_plan(
                f"A job whose GPUs are all idle for {idle.cancel_minutes:g} min will be cancelled, also one that "
                f"runs now. Its owner is warned after {idle.warn_minutes:g} min, {way}"
            )

    @at("finished")
    def try_new_samplers(self, ctx: Change) -> None:
        """Turning them on runs no test jobs, and so may not reach `verify_hosts`."""
        changed = {todo.task.host for todo in ctx.todos(SAMPLER) if not todo.task.undoes}
        for name, problem in _problems(ctx, changed).items():
            if problem:
                ctx.report.warn(f"{name}: its jobs get no figures: {problem}. Run `labslurm doctor`")

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        nodes = verifier.record.nodes.keys() & names if verifier.record.config.samples_jobs else ()
        return [
            TestResult(CLAIM, (name,), "failed" if problem else "passed", problem)
            for name, problem in _problems(verifier.ctx, nodes).items()
        ]

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        """A service that is not running shows as a role with work to do, and a silent slurmctld has its own finding."""
        if not (situation.record.config.samples_jobs and situation.slurm and situation.controller in situation.facts):
            return
        if _is_running(ctx.pool[situation.controller], COLLECTOR):
            nodes = [name for name, facts in situation.facts.items() if SAMPLER in facts.stamped]
            running = ctx.pool.each(nodes, lambda session: _is_running(session, SAMPLER))
            for name, problem in _problems(ctx, [name for name in nodes if running[name]]).items():
                if problem:
                    remedy = (
                        f"Let the nodes reach TCP port {PORT} of the controller. If they can, see `journalctl -u "
                        "labslurm-sampler` on the node and `journalctl -u labslurm-collector` on the controller."
                    )
                    yield Finding("jobs-not-sampled", (name,), f"its jobs get no figures: {problem}", remedy)


def minors_by_index(node: Node) -> list[int]:
    return [gpu.card.minor for gpu in node.indexed]


def _task(record: Record, host: str, role: str, given: Mapping[str, Any]) -> Task:
    key, service = token(record, "samples"), f"labslurm-{role}"
    modules = (f"{_LIBEXEC}/onhost/{name}.py" for name in _MODULES[role])
    return Task(
        host,
        role,
        {f"{role}_{name}": value for name, value in {"port": PORT, **given}.items()},
        watched=(_PROGRAMS[role], f"/etc/{service}.json", f"/etc/systemd/system/{service}.service", *modules),
        enables=(service,),
        service=service,
        # New code needs a restart, which a mere dependency of the role would not get.
        depends_on=(key, digest_of("onhost")),
        secrets=lambda _: {f"{role}_key": key},
    )


def _is_running(session: Session, role: str) -> bool:
    return session.run("systemctl", "is-active", f"labslurm-{role}").ok


def _problems(ctx: Context, nodes: Collection[str]) -> Mapping[str, str]:
    def check(session: Session) -> str:
        output = session.run(_PROGRAMS[SAMPLER], "check", f"/etc/labslurm-{SAMPLER}.json", timeout=60)
        return "" if output.ok else "; ".join(output.last_lines(1)) or "the sampler's check failed"

    return ctx.pool.each(sorted(nodes), check)
