"""Hardware threads, turned off on an empty node whose processors are then read again."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.engine.apply import apply_in_phase
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.plan.options import ChangeOptions
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE = "smt"
_FOLDER = "/sys/devices/system/cpu/smt"
_JOB = "cat /sys/devices/system/cpu/cpu[0-9]*/topology/thread_siblings_list 2>/dev/null; true"
_LOOK = f"cat {_FOLDER}/control; test -w {_FOLDER}/control && echo writable; grep -ow nosmt /proc/cmdline; {_JOB}"


@dataclass(frozen=True)
class Threads:
    control: str  # on, off, or a word for "there are none to switch"
    writable: bool
    off_at_boot: bool  # by the kernel's command line
    first_threads: frozenset[int]  # the CPUs that stay on


def parse_threads(text: str) -> Threads:
    words = text.split()
    control = words[0] if words and words[0] not in ("nosmt", "0") else "notimplemented"
    firsts = frozenset(int(found[0]) for word in words[1:] if (found := re.match(r"\d+", word)))
    # POWER says how many threads are on.
    return Threads("on" if control.isdigit() else control, "writable" in words, "nosmt" in words, firsts)


def leaves_gaps(threads: Threads) -> bool:
    """Slurm takes n CPUs to be 0 to n-1, and a task that it binds to one that is off does not start."""
    return threads.first_threads != frozenset(range(len(threads.first_threads)))


def task_for(host: str, disabled: bool, threads: Threads) -> Task:
    if disabled:
        switch = "off" if threads.control == "on" else ""
    else:
        switch = "on" if threads.control == "off" and not threads.off_at_boot else ""
    return Task(
        host,
        ROLE,
        {"smt_disabled": disabled},
        unstamped={"smt_switch": switch},
        watched=("/etc/systemd/system/labslurm-smt.service",),
        enables=("labslurm-smt",),
        fault=f"turns hardware threads {switch}" if switch else None,
        stage="own",
        needs_empty_node=bool(switch),
        needs_test=True,
        undoes=not disabled,
    )


def judge_siblings(output: str) -> str | None:
    if not output.split():
        return "the kernel lists no processors"
    shared = [line for line in output.split() if not line.isdigit()]
    return f"the CPUs {shared[0]} share a core" if shared else None


class SmtFeature(Feature):
    name = "smt"
    roles = (Role(ROLE, off={"smt_disabled": False, "smt_switch": ""}),)

    def __init__(self) -> None:
        self._options = ChangeOptions()

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Threads | None:
        disabled = not situation.config.options_for(session.name).smt
        if situation.hosts[session.name].is_compute and (disabled or ROLE in facts.stamped):
            return parse_threads(session.run("sh", "-c", _LOOK).stdout)
        return None

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        self._options = ctx.options
        findings = []
        for host, threads in situation.seen.get(self.name, {}).items():
            if host in record.nodes and threads.control == "on" and not record.config.options_for(host).smt:
                if not threads.writable:
                    cause = "its hardware threads cannot be switched from inside it, as in a container"
                    findings.append(Finding("smt-fixed", (host,), cause, "Remove `smt: false` for it."))
                elif leaves_gaps(threads):
                    cause = "without hardware threads its CPUs' numbers would have gaps, where tasks fail to start"
                    remedy = "Turn them off in its firmware instead, or remove `smt: false` for it."
                    findings.append(Finding("smt-gaps", (host,), cause, remedy))
                elif not self._may_switch(situation, host):
                    cause = "its hardware threads are on, and this command leaves that as it is"
                    findings.append(Finding("smt-on", (host,), cause, "Run `labslurm install`.", severity="warning"))
        return record, findings

    def _may_switch(self, situation: Situation, host: str) -> bool:
        """Only where the processors that result will be accepted."""
        return host not in situation.record.nodes or self._options.accepts(host)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        threads = situation.seen.get(self.name, {}).get(host)
        disabled = not record.config.options_for(host).smt
        wanted = disabled or ROLE in situation.facts[host].stamped
        if threads and wanted and host in record.nodes and self._may_switch(situation, host):
            yield task_for(host, disabled, threads)

    @at("drained")
    def switch(self, ctx: Change) -> None:
        apply_in_phase(ctx, "Switching hardware threads", ctx.todos(ROLE))
        ctx.needs_replan |= bool(ctx.todos(ROLE))

    @at("configured")
    def switch_back(self, ctx: Change) -> None:
        """A failed change that goes back has no "drained"."""
        apply_in_phase(ctx, "Switching hardware threads", [todo for todo in ctx.todos(ROLE) if not todo.forced])

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        config = verifier.record.config
        if names := [node.name for node in nodes if not config.options_for(node.name).smt]:
            yield verifier.job("a core has one thread", names, _JOB, judge_siblings)

    def remove(self, ctx: Context, removal: Removal) -> Iterable[Task]:
        def turn_on(session: Session) -> None:
            threads = parse_threads(session.run("sh", "-c", _LOOK).stdout)
            if task_for(session.name, False, threads).unstamped["smt_switch"]:
                session.check_output("sh", "-c", f"echo on >{_FOLDER}/control", timeout=300)

        ctx.pool.each(removal.having(ROLE), turn_on)
        return ()
