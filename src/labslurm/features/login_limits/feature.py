"""What one user may take of a login host."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.new_defaults import is_named
from labslurm.cluster.record import Record
from labslurm.config import sizes
from labslurm.config.login import Login
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.facts.output import Output
from labslurm.hostlist import fold
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE = "login_limits"
CLAIM = "one user's logins cannot take the whole host"
CONTROLLERS = "/sys/fs/cgroup/cgroup.controllers"
_OFF = {f"{ROLE}_enabled": False}
_UNITS = "/etc/systemd/system"
_WATCHED = (
    "/usr/local/libexec/labslurm/limit-logins",
    "/etc/labslurm-login-limits.json",
    f"{_UNITS}/user-runtime-dir@.service.d/labslurm.conf",
    *(f"{_UNITS}/{unit}.d/10-labslurm-logins.conf" for unit in ("slurmctld.service", "system.slice")),
)
_NOBODY = 65534
# It brings up nobody's slice as logind would, and reads what the kernel holds it to.
_TRY_A_SLICE = (
    *("systemd-run", "--quiet", "--collect", "--wait", "--pipe", f"--slice=user-{_NOBODY}.slice"),
    *(f"--property={key}=user-runtime-dir@{_NOBODY}.service" for key in ("Requires", "After")),
    *("sh", "-c", f"cd /sys/fs/cgroup/user.slice/user-{_NOBODY}.slice && grep -s . memory.max cpu.max /dev/null; true"),
)


class LoginLimitsFeature(Feature):
    name = ROLE
    roles = (Role(ROLE, off=_OFF),)

    def __init__(self) -> None:
        # An adoption that fails gives the cluster back as it was, so there it waits until that has succeeded.
        self._waits_for_adoption = False

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> bool | None:
        """Whether it can be limited. Under cgroup v1, systemd would share the hierarchies that hold Slurm's jobs."""
        if not (situation.config.login.limits and situation.hosts[session.name].is_login):
            return None
        return {b"cpu", b"memory"} <= set((session.read(CONTROLLERS) or b"").split())

    def _check(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        """Only where labslurm.yml asks for limits in words."""
        unfit = tuple(host for host, fits in situation.seen.get(self.name, {}).items() if not fits)
        if unfit and is_named(ctx.spec.config, "login.limits"):
            cause = "its logins are not limited, because that takes cgroup v2 with the cpu and memory controllers"
            remedy = "Boot it with `systemd.unified_cgroup_hierarchy=1`, or set `login: {limits: false}`."
            yield Finding("login-not-limited", unfit, cause, remedy, severity="warning")

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        self._waits_for_adoption = ctx.options.adopt
        return record, list(self._check(ctx, situation))

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        return self._check(ctx, situation)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        stamped = ROLE in situation.facts[host].stamped
        # A change that is rolled back may have had no reason to ask.
        fits = situation.seen.get(self.name, {}).get(host, stamped)
        if record.config.login.limits and record.hosts[host].is_login and fits:
            variables = {
                f"{ROLE}_amounts": amounts(record.config.login),
                f"{ROLE}_groups": _admin_groups(record),
                f"{ROLE}_controller": host == record.controller,
            }
            task = Task(host, ROLE, variables, watched=_WATCHED, secrets=partial(_own_account, record))
            yield replace(task, stage="verified") if self._waits_for_adoption else task
        elif stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    @at("planned")
    def explain(self, ctx: Change) -> None:
        login = ctx.record.config.login
        if hosts := [todo.task.host for todo in ctx.todos(ROLE) if not todo.task.undoes]:
            ctx.add_to_plan(
                f"{fold(hosts)}: one user's logins get {login.memory} of the memory and {login.cpus} of the CPUs "
                "(login.limits). For whoever has processes there now, the limit on memory waits until those have "
                "ended. Jobs and administrators have no such limits"
            )

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        """Not at the end of a change, which a login without a limit is no reason to undo."""
        login = verifier.record.config.login
        for session in verifier.logins if login.limits and not verifier.ends_change else ():
            if session.run("test", "-s", f"{paths.STAMPS}/{ROLE}").ok:
                yield judge_slice(session.name, login, session.run(*_TRY_A_SLICE, timeout=90))


def amounts(login: Login) -> dict[str, int]:
    memory, cpus = login.memory.removesuffix("%"), login.cpus.removesuffix("%")
    return {
        "memory_percent": int(memory) if memory != login.memory else 0,
        "memory_mb": sizes.megabytes(memory) if memory == login.memory else 0,
        "cpu_percent": int(cpus) if cpus != login.cpus else 0,
        "cpus": int(cpus) if cpus == login.cpus else 0,
    }


def judge_slice(host: str, login: Login, output: Output) -> TestResult:
    if not output.ok:
        return TestResult(CLAIM, (host,), "not tested", "; ".join(output.last_lines(1)) or "no answer")
    if re.search(r"^(memory|cpu)\.max:\d", output.stdout, re.MULTILINE):
        return TestResult(CLAIM, (host,), "passed")
    if login.memory == "100%" or not login.memory.endswith("%"):
        return TestResult(CLAIM, (host,), "not tested", "login.memory and login.cpus allow all that it has")
    return TestResult(CLAIM, (host,), "failed", f"see `journalctl -u user-runtime-dir@{_NOBODY}` there")


def _admin_groups(record: Record) -> list[str]:
    named = record.config.access.admin_groups
    # sssd gives AD's names in lower case.
    return list(dict.fromkeys(["sudo", *named, *(name.lower() for name in named)]))


def _own_account(record: Record, session: Session) -> dict[str, list[str]]:
    """It is kept out of the stamp, so that two administrators get the same plan."""
    groups = session.run("id", "-Gnz", "--", session.user).stdout.split("\0")
    return {f"{ROLE}_users": [] if set(groups) & set(_admin_groups(record)) else [session.user]}
