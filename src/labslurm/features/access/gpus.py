"""`access.gpus_need_job`: a login outside a job cannot open a card that Slurm schedules."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from labslurm.catalog.bundle import ROLES
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import CARDS_JOB, TestResult, require_passed
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.output import Output
from labslurm.features.access.rules import admin_groups, own_groups, ssh_needs_job
from labslurm.hostlist import fold
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE, SERVICE = "gpus_need_job", "labslurm-gpu-guard"
CLAIM = "a login outside a job opens no card"
_OFF = {f"{ROLE}_enabled": False}
_PROGRAMS = ROLES / ROLE / "files/gpu_guard"
_WATCHED = (
    f"/etc/systemd/system/{SERVICE}.service",
    f"/etc/{SERVICE}.json",
    *(f"/usr/local/libexec/labslurm/gpu_guard/{path.name}" for path in sorted(_PROGRAMS.glob("*.py"))),
)
_LOGINS = ("user.slice", "system.slice/cron.service", "system.slice/atd.service")
# Where an SSH login stays if pam_systemd does not move it.
_SSHD = ("system.slice/ssh.service", "system.slice/system-ssh.slice", "system.slice/system-sshd.slice")
_OR_OFF = "To leave the cards open to every login, set `access: {gpus_need_job: false}`."


class GpuAccessFeature(Feature):
    name = "gpu_access"
    roles = (Role(ROLE, off=_OFF, runs_alike=True),)

    def __init__(self) -> None:
        self._closing: tuple[Record, dict[str, Node]] | None = None
        # An adoption that fails gives the cluster back as it was, so the cards are closed only once it has succeeded.
        self._waits_for_adoption = False

    def _nodes(self, record: Record) -> Mapping[str, Node]:
        """The nodes that have cards to close. Asked for each host, so the last answer is kept."""
        if self._closing is None or self._closing[0] is not record:
            nodes = cluster_of(record).nodes if record.config.access.gpus_need_job and record.nodes else ()
            self._closing = record, {node.name: node for node in nodes if node.offered}
        return self._closing[1]

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        nodes, self._waits_for_adoption = self._nodes(record), ctx.options.adopt
        new = [name for name, facts in situation.facts.items() if name in nodes and ROLE not in facts.stamped]
        program = (_PROGRAMS / "device_filter.py").read_text("utf-8")

        def try_filter(session: Session) -> list[Finding]:
            output = session.run(session.python, "-I", "-", stdin=program)
            return list(check_support(session.name, output, over_ssh=not session.connection.local))

        return record, [finding for found in ctx.pool.each(new, try_filter).values() for finding in found]

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        if node := self._nodes(record).get(host):
            excluded = {gpu.card.minor for gpu in node.gpus} - {gpu.card.minor for gpu in node.offered}
            variables = {
                # Under cgroup v1, a login that has joined a job is still in sshd's cgroup of v2.
                f"{ROLE}_cgroups": [*_LOGINS, *(() if ssh_needs_job(record, host) else _SSHD)],
                f"{ROLE}_groups": admin_groups(record),
                f"{ROLE}_open_minors": sorted(excluded),
            }
            task = Task(host, ROLE, variables, watched=_WATCHED, enables=(SERVICE,), service=SERVICE, needs_test=True)
            task = replace(task, secrets=partial(_own_account, record))
            yield replace(task, stage="verified") if self._waits_for_adoption else task
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    @at("planned")
    def explain(self, ctx: Change) -> None:
        tasks = [todo.task for todo in ctx.todos(ROLE)]
        if closing := [task.host for task in tasks if ROLE not in ctx.situation.facts[task.host].stamped]:
            ctx.add_to_plan(
                f"{fold(closing)}: a login outside a job can no longer open the cards (access.gpus_need_job). "
                "What runs now goes on, and administrators and a local desktop keep them"
            )
        if opening := [task.host for task in tasks if task.undoes and task.host in ctx.record.nodes]:
            ctx.add_to_plan(f"{fold(opening)}: every login can open the cards again")

    @at("verified")
    def verify_after_adoption(self, ctx: Change) -> None:
        if self._waits_for_adoption and ctx.todos(ROLE):
            require_passed(self._log_in(ctx, ctx.record, ctx.situation.facts))

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        return () if self._waits_for_adoption else self._log_in(verifier.ctx, verifier.record, names)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        for test in self._log_in(ctx, situation.record, situation.facts):
            if test.result == "failed":
                remedy = f"Run `labslurm install`. If they stay open, see `journalctl -u {SERVICE}` there."
                yield Finding("gpus-open", test.hosts, "its cards are open to every login", remedy, (test.detail,))

    def _log_in(self, ctx: Context, record: Record, names: Collection[str]) -> Iterable[TestResult]:
        """Try the cards as nobody, in a PAM session of our own SSH login, which is where the host puts such logins."""
        nodes = self._nodes(record)

        def attempt(session: Session) -> TestResult:
            apart = session.connection.local or ssh_needs_job(record, session.name)
            place = ("systemd-run", "--quiet", "--collect", "--scope", "--slice=user.slice") if apart else ()
            output = session.run(*place, "runuser", "-u", "nobody", "--", "sh", "-s", stdin=CARDS_JOB)
            return judge_login(nodes[session.name], output)

        return ctx.pool.each([name for name in sorted(names) if name in nodes], attempt).values()


def _own_account(record: Record, session: Session) -> dict[str, list[str]]:
    """It is kept out of the stamp, so that two administrators get the same plan."""
    return {f"{ROLE}_users": [] if own_groups(session) & set(admin_groups(record)) else [session.user]}


def check_support(host: str, output: Output, over_ssh: bool) -> Iterator[Finding]:
    """`output` is that of device_filter.py, which ends with the cgroup of our own login."""
    cgroup = output.stdout.strip()
    if not output.ok:
        cause = f"its kernel cannot close the cards to logins: {'; '.join(output.last_lines(1))}"
        remedy = f"That takes Linux 5.7 or later with cgroup v2, and no unprivileged container. {_OR_OFF}"
        yield Finding("gpus-cannot-close", (host,), cause, remedy)
    elif over_ssh and not f"{cgroup}/".startswith(tuple(f"{known}/" for known in (*_LOGINS, *_SSHD))):
        cause = f"its SSH logins run in the cgroup /{cgroup}, where the cards would stay open"
        remedy = f"Install libpam-systemd there, and set `UsePAM yes` in sshd_config. {_OR_OFF}"
        yield Finding("gpus-cannot-close", (host,), cause, remedy)


def judge_login(node: Node, output: Output) -> TestResult:
    states = {device: state for state, device in re.findall(r"^(\w+) (/dev/nvidia\d+)$", output.stdout, re.MULTILINE)}
    devices = [gpu.device for gpu in node.offered]
    if opened := [device for device in devices if states.get(device) == "open"]:
        return TestResult(
            CLAIM, (node.name,), "failed", f"the cards are open: the user nobody reached {', '.join(opened)}"
        )
    if not output.ok:
        return TestResult(CLAIM, (node.name,), "not tested", "; ".join(output.last_lines(1)) or "no answer")
    if missing := [device for device in devices if device not in states]:
        return TestResult(CLAIM, (node.name,), "not tested", f"there is no {', '.join(missing)}")
    return TestResult(CLAIM, (node.name,), "passed")
