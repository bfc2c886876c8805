"""A job's shared memory outlives its owner's logins, but not all of the owner's work on that node."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from labslurm.checks.finding import Finding
from labslurm.checks.proofs import Proof
from labslurm.cluster.record import Record
from labslurm.hostlist import fold
from labslurm.operations.part import Part
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.plan.leftovers import Leftovers
from labslurm.plan.model import Plan
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote.roles import Work
from labslurm.remote.session import Session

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


class IpcPart(Part):
    name = "ipc"

    def steps(self, record: Record, situation: Situation, host: str) -> Iterable[Step]:
        if host in record.nodes:
            timer = f"{UNIT}.timer"
            yield Step(host, ROLE, {f"{ROLE}_node_name": host}, watched=_WATCHED, enables=(timer,), service=timer)
        elif ROLE in situation.facts[host].stamped:
            yield Step(host, ROLE, _OFF, undoes=True)

    def amend(self, proposal: Proposal) -> Plan:
        plan, facts = proposal.plan, proposal.situation.facts
        new = [it.step.host for it in plan.todos if it.step.role == ROLE and ROLE not in facts[it.step.host].stamped]
        note = (
            f"{fold(new)}: what a user puts in /dev/shm from now on outlives a logout, "
            "and is removed once that user has no job or process there"
        )
        return replace(plan, notes=(*plan.notes, note)) if new else plan

    def verify_hosts(self, prover: Prover, names: Collection[str]) -> Iterable[Proof]:
        return [
            Proof(CLAIM, (name,), "failed", "logind has RemoveIPC=yes; see `labslurm doctor`")
            if removes
            else Proof(CLAIM, (name,), "passed")
            for name, removes in _ask_logind(prover.run, prover.record.nodes.keys() & names).items()
        ]

    def diagnose(self, run: Run, situation: Situation) -> Iterable[Finding]:
        for name, removes in _ask_logind(run, situation.record.nodes.keys() & situation.facts.keys()).items():
            if removes:
                cause = "logind deletes a job's shared memory when its owner logs out, which kills a DataLoader"
                remedy = f"Run `labslurm install`. If that does not help: {_FIND_OVERRIDE}"
                yield Finding("logind-removes-ipc", (name,), cause, remedy)

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        return {host: {ROLE: _OFF} for host, roles in stamped.items() if ROLE in roles}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterable[Leftovers]:
        if ROLE in stamped:
            yield Leftovers(folders=(_DROP_INS,))


def _ask_logind(run: Run, names: Collection[str]) -> Mapping[str, bool]:
    """What it has loaded, whatever its files say. Where there is no logind, nothing is removed."""

    def removes(session: Session) -> bool:
        return session.run("busctl", "get-property", *_LOGIND, "RemoveIPC").stdout.strip() == "b true"

    return run.fleet.each(sorted(names), removes)
