"""A job's shared memory outlives its owner's logins, but not all of the owner's work on that node."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.verifier import Verifier
from labslurm.hostlist import fold
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE, UNIT = "job_ipc", "labslurm-sweep-ipc"
CLAIM = "a logout leaves a job's shared memory alone"
_OFF = {f"{ROLE}_enabled": False}
_DROP_INS = "/etc/systemd/logind.conf.d"
_WATCHED = (
    f"{_DROP_INS}/zz-labslurm.conf",
    "/usr/local/libexec/labslurm/sweep-ipc",
    *(f"/etc/systemd/system/{UNIT}.{kind}" for kind in ("service", "timer")),
)
_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_FIND_OVERRIDE = (
    "Remove the last RemoveIPC=yes that `systemd-analyze cat-config systemd/logind.conf` shows there, "
    "then run `systemctl kill -s HUP systemd-logind`."
)


class IpcFeature(Feature):
    name = "ipc"
    roles = (Role(ROLE, off=_OFF),)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        if host in record.nodes:
            timer = f"{UNIT}.timer"
            yield Task(host, ROLE, {f"{ROLE}_node_name": host}, watched=_WATCHED, enables=(timer,), service=timer)
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    @at("planned")
    def explain(self, ctx: Change) -> None:
        if new := [it.task.host for it in ctx.todos(ROLE) if ROLE not in ctx.situation.facts[it.task.host].stamped]:
            ctx.add_to_plan(
                f"{fold(new)}: what a user puts in /dev/shm from now on outlives a logout, "
                "and is removed once that user has no job or process there"
            )

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        return [
            TestResult(CLAIM, (name,), "failed", "logind has RemoveIPC=yes; see `labslurm doctor`")
            if removes
            else TestResult(CLAIM, (name,), "passed")
            for name, removes in _ask_logind(verifier.ctx, verifier.record.nodes.keys() & names).items()
        ]

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        for name, removes in _ask_logind(ctx, situation.record.nodes.keys() & situation.facts.keys()).items():
            if removes:
                cause = "logind deletes a job's shared memory when its owner logs out, which kills a DataLoader"
                remedy = f"Run `labslurm install`. If that does not help: {_FIND_OVERRIDE}"
                yield Finding("logind-removes-ipc", (name,), cause, remedy)

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        yield Leftovers(folders=(_DROP_INS,), hosts=removal.having(ROLE))


def _ask_logind(ctx: Context, names: Collection[str]) -> Mapping[str, bool]:
    """What it has loaded, whatever its files say. Where there is no logind, nothing is removed."""

    def removes(session: Session) -> bool:
        return session.run("busctl", "get-property", *_LOGIND, "RemoveIPC").stdout.strip() == "b true"

    return ctx.pool.each(sorted(names), removes)
