"""Power saving."""

import base64
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from labslurm.catalog.bundle import ROLES
from labslurm.catalog.digests import digest_of
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.power import may_power_down
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.apply import apply_todos
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.power import choice, setup
from labslurm.features.power.setup import CONTROL, IDLE
from labslurm.features.power.waking import silent_bmcs, wake
from labslurm.hostlist import fold
from labslurm.plan.options import ChangeOptions
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Requirement, Task
from labslurm.render.settings import Section
from labslurm.transport.session import Session

WAKE = "power_wake"


class PowerFeature(Feature):
    name = "power"
    roles = tuple(Role(it, off={f"{it}_enabled": False}) for it in (CONTROL, IDLE))

    def __init__(self) -> None:
        # Passwords stay here, and out of the situation, which others may print.
        self._stored: dict[str, str] = {}
        self._passwords: dict[str, str] = {}
        self._config: Config | None = None
        self._options = ChangeOptions()
        self._switches_stay = False
        self._begun = False
        self._left_asleep: set[str] = set()
        self._may_power_down: tuple[Record, frozenset[str]] | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> None:
        if CONTROL in facts.stamped:
            with suppress(ValueError):
                self._stored = json.loads(session.read(setup.PASSWORDS) or "{}")

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        self._options, self._config = ctx.options, record.config
        record = record.with_hosts(self._left_asleep, behind=True)
        parts = {name: kept for name, kept in record.parts.items() if name != self.name}
        if not record.config.power_saving.enabled:
            return record.but(parts=parts), ()
        choice.check_names(record.but(hosts={**situation.record.hosts, **record.hosts}))
        choice.check_bmcs(record)
        self._passwords = choice.passwords(record, situation.record, self._stored, ctx.spec.access)
        # So that a newer labslurm, whose roles differ, wakes the powered-down nodes too.
        roles = "".join(digest_of(role.name) for role in sorted(ROLES.iterdir()))
        parts[self.name] = {"roles": hashlib.sha256(roles.encode()).hexdigest()}
        return record.but(parts=parts), list(choice.findings(record))

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        return [setup.slurm_section(config.power_saving)] if config.power_saving.enabled else ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        power, stamped = record.config.power_saving, situation.facts[host].stamped
        if host == record.controller:
            if names := self._to_wake(record, situation):
                fault = f"first wakes {fold(names)}; only a node that does not come up is drained as behind"
                yield Task(host, WAKE, fault=fault, stage="own")
            if power.enabled:
                differs = CONTROL in stamped and self._passwords_for(record) != self._stored
                task = setup.control_task(record, "the BMC passwords have changed" if differs else None)
                yield replace(task, secrets=lambda _: self._encoded_passwords(record))
                yield Packages(["ipmitool"] if power.method == "ipmi" else ())
        if CONTROL in stamped and not (power.enabled and host == record.controller):
            yield Task(host, CONTROL, {f"{CONTROL}_enabled": False}, stage="started", undoes=True)
        if self._may_power_down is None or self._may_power_down[0] is not record:
            self._may_power_down = record, frozenset(may_power_down(record))
        if host in self._may_power_down[1]:
            yield setup.idle_task(power, host)
        elif IDLE in stamped:
            yield Task(host, IDLE, {f"{IDLE}_enabled": False}, undoes=True)

    @at("planned")
    def count_on_waking(self, ctx: Change) -> None:
        """A node that the run will wake is not left behind. The run plans again once it has tried."""
        plan, waking = ctx.plan, set() if self._begun else self._to_wake(ctx.record, ctx.situation)
        holds = {name: reason for name, reason in plan.holds.items() if name not in waking}
        ctx.amend(replace(plan, holds=holds, behind=tuple(name for name in plan.behind if name not in waking)))

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        power = verifier.record.config.power_saving
        if not (names := may_power_down(verifier.record)):
            return
        shown = verifier.controller.check_output("scontrol", "show", "config")
        loaded = f"= {setup.PROGRAM}-on" in shown
        failure = "" if loaded else "it has not loaded ResumeProgram"
        yield TestResult(
            "slurmctld wakes nodes", (verifier.record.controller,), "passed" if loaded else "failed", failure
        )
        if power.method == "commands":
            yield TestResult("your power commands work", tuple(names), "not tested", "only a real sleep tries them")
            return
        # One dead BMC must not hold up a change to other nodes, nor may a node that is away for repair.
        names = [node.name for node in nodes if node.name in names] if self._switches_stay else names
        claim, failures = "its BMC answers the controller", silent_bmcs(verifier.controller, names) if names else {}
        for name in names:
            if name in failures:
                yield TestResult(claim, (name,), "failed" if name in verifier.present else "not tested", failures[name])
            else:
                yield TestResult(claim, (name,), "passed")

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        if not (names := may_power_down(situation.record)):
            return
        controller = ctx.pool[situation.controller]
        listing = controller.run("grep", "-r", "", setup.FAILURES).stdout.splitlines()
        notes = dict(line.removeprefix(f"{setup.FAILURES}/").partition(":")[::2] for line in listing)
        by_ipmi = situation.record.config.power_saving.method == "ipmi"
        silent = silent_bmcs(controller, names) if by_ipmi and CONTROL in _stamped(situation) else {}
        for name in names:
            state = situation.slurm.nodes.get(name) if situation.slurm else None
            evidence = tuple(text for text in (notes.get(name), silent.get(name)) if text)
            if state and {"DOWN", "POWERED_DOWN"} <= state.states:
                remedy = (
                    "Look at its console and at `journalctl -t labslurm-power`. Once it is on, it returns by itself."
                )
                yield Finding("wake-failed", (name,), "it did not wake for a job or a change", remedy, evidence)
            elif name in silent:
                remedy = "Check its address, user and password under `power_saving`, and that IPMI over LAN is on."
                yield Finding("bmc-silent", (name,), "its BMC does not answer the controller", remedy, evidence)
            elif evidence:
                remedy = "See `journalctl -t labslurm-power` on the controller. The next success clears this."
                yield Finding("power-failed", (name,), "switching it failed", remedy, evidence, severity="warning")

    @at("finished")
    def summarize(self, ctx: Change) -> None:
        if names := may_power_down(ctx.record):
            minutes = ctx.record.config.power_saving.idle_minutes
            ctx.notes.append(f"{fold(names)} will power off after {minutes:g} unused minutes, and wake for a job.")

    def _passwords_for(self, record: Record) -> dict[str, str]:
        """Going back after a failure, the settings are the earlier ones, whose passwords may not be at hand."""
        return self._passwords if record.config == self._config else self._stored

    def _encoded_passwords(self, record: Record) -> dict[str, str]:
        text = json.dumps(self._passwords_for(record))
        return {f"{CONTROL}_passwords_base64": base64.b64encode(text.encode()).decode()}

    def _concerned(self, record: Record, situation: Situation) -> set[str]:
        previous = situation.record
        asleep = {name for name in situation.asleep if name in situation.hosts and name in previous.hosts}
        if not (asleep and previous.config.power_saving.enabled):
            return set()
        if self._options.full or choice.concerns_nodes(previous, record):
            return asleep
        return {name for name in asleep if previous.hosts[name].behind or name in (self._options.accept or ())}

    def _to_wake(self, record: Record, situation: Situation) -> set[str]:
        return self._concerned(record, situation) - self._options.skip - self._left_asleep

    @at("waking")
    def wake_nodes(self, ctx: Change) -> None:
        self._begun, self._switches_stay = True, not ctx.todos(CONTROL)
        situation, record = ctx.situation, ctx.record
        concerned = self._concerned(record, situation)
        failures: dict[str, str] = {}
        if names := concerned - ctx.options.skip:
            failures = silent_bmcs(ctx.pool[record.controller], names) if CONTROL in _stamped(situation) else {}
            fixing = [todo for todo in ctx.todos(CONTROL) if not todo.task.undoes]
            # The change may be the very address, password or command that waking needs.
            needed = failures or record.config.power_saving.method == "commands"
            if fixing and needed and names <= set(may_power_down(record)):
                apply_todos(ctx, fixing, lambda _: None)
                failures = silent_bmcs(ctx.pool[record.controller], names)
            failures = wake(ctx, situation, names, failures)
        for name, failure in failures.items():
            ctx.report.warn(f"{name} did not wake ({failure}), so it is drained until it has caught up")
        self._left_asleep = (concerned - names) | failures.keys()
        ctx.needs_replan |= bool(concerned)


def wake_if_managed(ctx: Context, situation: Situation, names: Collection[str]) -> Mapping[str, str]:
    """Power nodes on and connect to them, outside a change. Return why some stay away."""
    if CONTROL not in _stamped(situation):
        return {}
    return wake(ctx, situation, names, silent_bmcs(ctx.pool[situation.controller], names))


def _stamped(situation: Situation) -> Collection[str]:
    return situation.facts[situation.controller].stamped
