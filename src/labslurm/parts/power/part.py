"""How power saving joins a run."""

import base64
import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from labslurm.catalog.bundle import ROLES
from labslurm.catalog.digests import digest_of
from labslurm.checks.finding import Finding
from labslurm.checks.proofs import Proof
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.hostlist import fold
from labslurm.operations.apply import apply_todos
from labslurm.operations.part import Moment, Part
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.parts.power import choice, setup
from labslurm.parts.power.setup import CONTROL, IDLE
from labslurm.parts.power.waking import silent_bmcs, wake
from labslurm.plan.intent import Intent
from labslurm.plan.model import Plan, Todo
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote.roles import Work
from labslurm.remote.session import Session
from labslurm.render.settings import Section
from labslurm.spec.config import Config

WAKE = "power_wake"


class PowerPart(Part):
    name = "power"

    def __init__(self) -> None:
        # Passwords stay here, and out of the situation, which others may print.
        self._stored: dict[str, str] = {}
        self._passwords: dict[str, str] = {}
        self._config: Config | None = None
        self._intent = Intent()
        self._switches_stay = False
        self._begun = False
        self._left_asleep: set[str] = set()
        self._sleepers: tuple[Record, frozenset[str]] | None = None

    def look(self, session: Session, facts: HostFacts, situation: Situation) -> None:
        if CONTROL in facts.stamped:
            with suppress(ValueError):
                self._stored = json.loads(session.read(setup.PASSWORDS) or "{}")

    def settle(
        self, run: Run, situation: Situation, intent: Intent, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        self._intent, self._config = intent, record.config
        record = record.with_hosts(self._left_asleep, behind=True)
        parts = {name: kept for name, kept in record.parts.items() if name != self.name}
        if not record.config.power_saving.enabled:
            return record.but(parts=parts), ()
        choice.check_names(record.but(hosts={**situation.record.hosts, **record.hosts}))
        choice.check_bmcs(record)
        self._passwords = choice.passwords(record, situation.record, self._stored, run.spec.access)
        # So that a newer labslurm, whose roles differ, wakes the sleepers too.
        roles = "".join(digest_of(role.name) for role in sorted(ROLES.iterdir()))
        parts[self.name] = {"roles": hashlib.sha256(roles.encode()).hexdigest()}
        return record.but(parts=parts), list(choice.findings(record))

    def slurm_settings(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        return [setup.slurm_section(config.power_saving)] if config.power_saving.enabled else ()

    def packages(self, record: Record, situation: Situation, host: str) -> Iterable[str]:
        power = record.config.power_saving
        return ["ipmitool"] if power.enabled and power.method == "ipmi" and host == record.controller else ()

    def steps(self, record: Record, situation: Situation, host: str) -> Iterator[Step]:
        power, stamped = record.config.power_saving, situation.facts[host].stamped
        if host == record.controller:
            if names := self._to_wake(record, situation):
                fault = f"first wakes {fold(names)}; only a node that does not come up is drained as behind"
                yield Step(host, WAKE, fault=fault, stage="own")
            if power.enabled:
                differs = CONTROL in stamped and self._passwords_for(record) != self._stored
                yield setup.control_step(record, "the BMC passwords have changed" if differs else None)
        if CONTROL in stamped and not (power.enabled and host == record.controller):
            yield Step(host, CONTROL, {f"{CONTROL}_enabled": False}, stage="own", undoes=True)
        if self._sleepers is None or self._sleepers[0] is not record:
            self._sleepers = record, frozenset(choice.sleepers(record))
        if host in self._sleepers[1]:
            yield setup.idle_step(power, host)
        elif IDLE in stamped:
            yield Step(host, IDLE, {f"{IDLE}_enabled": False}, undoes=True)

    def amend(self, proposal: Proposal) -> Plan:
        """A sleeper that the run will wake is not left behind. The run plans again once it has tried."""
        plan = proposal.plan
        waking = set() if self._begun else self._to_wake(proposal.target.record, proposal.situation)
        holds = {name: reason for name, reason in plan.holds.items() if name not in waking}
        return replace(plan, holds=holds, behind=tuple(name for name in plan.behind if name not in waking))

    def secrets(self, run: Run, record: Record, todo: Todo) -> Mapping[str, Any]:
        if todo.step.role != CONTROL or todo.step.undoes:
            return {}
        text = json.dumps(self._passwords_for(record))
        return {f"{CONTROL}_passwords_base64": base64.b64encode(text.encode()).decode()}

    def at(self, moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
        if moment == "begin":
            self._begun = True
            self._switches_stay = all(todo.step.role != CONTROL for todo in proposal.plan.todos)
            return self._wake(run, intent, proposal)
        role = {"started": CONTROL, "verified": IDLE}.get(moment)
        if todos := [todo for todo in proposal.plan.todos if todo.step.role == role and todo.step.stage == "own"]:
            with run.report.phase(f"Turning power saving {'on' if role == IDLE else 'off'}") as phase:
                apply_todos(run, proposal.target.record, todos, phase.detail)
        return False

    def prove(self, prover: Prover, nodes: Sequence[Node]) -> Iterator[Proof]:
        power = prover.record.config.power_saving
        if not (names := choice.sleepers(prover.record)):
            return
        shown = prover.controller.must("scontrol", "show", "config")
        loaded = f"= {setup.PROGRAM}-on" in shown
        failure = "" if loaded else "it has not loaded ResumeProgram"
        yield Proof("slurmctld wakes nodes", (prover.record.controller,), "passed" if loaded else "failed", failure)
        if power.method == "commands":
            yield Proof("your power commands work", tuple(names), "not tested", "only a real sleep tries them")
            return
        # One dead BMC must not hold up a change to other nodes, nor may a node that is away for repair.
        names = [node.name for node in nodes if node.name in names] if self._switches_stay else names
        claim, failures = "its BMC answers the controller", silent_bmcs(prover.controller, names) if names else {}
        for name in names:
            if name in failures:
                yield Proof(claim, (name,), "failed" if name in prover.present else "not tested", failures[name])
            else:
                yield Proof(claim, (name,), "passed")

    def diagnose(self, run: Run, situation: Situation) -> Iterator[Finding]:
        if not (names := choice.sleepers(situation.record)):
            return
        controller = run.fleet[situation.controller]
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

    def wake(self, run: Run, situation: Situation, names: Collection[str]) -> Mapping[str, str]:
        if CONTROL not in _stamped(situation):
            return {}
        return wake(run, situation, names, silent_bmcs(run.fleet[situation.controller], names))

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        return {
            host: {role: {f"{role}_enabled": False} for role in (IDLE, CONTROL) if role in roles}
            for host, roles in stamped.items()
        }

    def summary(self, record: Record) -> Iterable[str]:
        names, minutes = choice.sleepers(record), record.config.power_saving.idle_minutes
        return [f"{fold(names)} will power off after {minutes:g} unused minutes, and wake for a job."] if names else ()

    def _passwords_for(self, record: Record) -> dict[str, str]:
        """Going back after a failure, the settings are the earlier ones, whose passwords may not be at hand."""
        return self._passwords if record.config == self._config else self._stored

    def _concerned(self, record: Record, situation: Situation) -> set[str]:
        previous = situation.record
        asleep = {name for name in situation.asleep if name in situation.hosts and name in previous.hosts}
        if not (asleep and previous.config.power_saving.enabled):
            return set()
        if self._intent.full or choice.concerns_nodes(previous, record):
            return asleep
        return {name for name in asleep if previous.hosts[name].behind or name in (self._intent.accept or ())}

    def _to_wake(self, record: Record, situation: Situation) -> set[str]:
        return self._concerned(record, situation) - self._intent.skip - self._left_asleep

    def _wake(self, run: Run, intent: Intent, proposal: Proposal) -> bool:
        situation, record = proposal.situation, proposal.target.record
        concerned = self._concerned(record, situation)
        failures: dict[str, str] = {}
        if names := concerned - intent.skip:
            failures = silent_bmcs(run.fleet[record.controller], names) if CONTROL in _stamped(situation) else {}
            mending = [todo for todo in proposal.plan.todos if todo.step.role == CONTROL and not todo.step.undoes]
            # The change may be the very address, password or command that waking needs.
            needed = failures or record.config.power_saving.method == "commands"
            if mending and needed and names <= set(choice.sleepers(record)):
                apply_todos(run, record, mending, lambda _: None)
                failures = silent_bmcs(run.fleet[record.controller], names)
            failures = wake(run, situation, names, failures)
        for name, failure in failures.items():
            run.report.warn(f"{name} did not wake ({failure}), so it is drained until it has caught up")
        self._left_asleep = (concerned - names) | failures.keys()
        return bool(concerned)


def _stamped(situation: Situation) -> Collection[str]:
    return situation.facts[situation.controller].stamped
