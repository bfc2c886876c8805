"""How accounting joins a run."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from labslurm.checks.finding import Finding
from labslurm.checks.proofs import Proof
from labslurm.cluster.backup import Item
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.operations.apply import apply_todos, write_stamp
from labslurm.operations.part import Moment, Part
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.restoring import Restoring, Store
from labslurm.operations.run import Run
from labslurm.parts.accounting import database, dump, setup
from labslurm.parts.accounting.proofs import prove_limit, prove_recording
from labslurm.plan.intent import Intent
from labslurm.plan.leftovers import Kept, Leftovers
from labslurm.plan.model import Todo
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote import slurm
from labslurm.remote.roles import Work
from labslurm.remote.session import Session
from labslurm.render.settings import Section
from labslurm.spec.accounting import OWN_DATABASE_KEYS
from labslurm.spec.config import Config

PASSWORD = "/var/lib/labslurm/slurmdbd.password"
RULES = "accounting_rules"


@dataclass(frozen=True)
class Seen:
    rules: database.Rules | None  # None where the database does not answer


class AccountingPart(Part):
    name = "accounting"
    _restoring: Restoring | None = None

    def look(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        is_ours = setup.SERVER in facts.stamped and session.name == situation.controller
        if is_ours and situation.record.config.accounting.enabled:
            return Seen(database.read_rules(session))
        return None

    def settle(
        self, run: Run, situation: Situation, intent: Intent, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        theirs = [key for key in record.config.slurm.settings if key.lower() in OWN_DATABASE_KEYS]
        if record.config.accounting.enabled and theirs:
            cause = f"slurm.settings sets {theirs[0]}, which `accounting` needs for the database that it runs"
            return record, [Finding("accounting-conflict", (), cause, "Remove one of the two from labslurm.yml.")]
        return record, ()

    def slurm_settings(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        if config.accounting.enabled:
            yield setup.slurm_section(config, cluster)
        if config.accounting.sampling:
            yield setup.sampling_section(cluster)

    def ports(self, record: Record, host: str) -> Iterable[str]:
        return [f"{setup.port(record.config)}/tcp"] if _serves(record, host) else ()

    def steps(self, record: Record, situation: Situation, host: str) -> Iterator[Step]:
        accounting, facts = record.config.accounting, situation.facts[host]
        if not accounting.enabled:
            yield from setup.undoing_steps(record, host, facts)
            return
        yield setup.enrol_step(record, host)
        if _serves(record, host):
            seen = self._seen(situation)
            yield setup.server_step(record, facts, "the database does not answer" if seen and not seen.rules else None)
            rules = (seen and seen.rules) or database.Rules(True, True, None)
            if fault := rules.fault(accounting.max_gpus_per_user):
                yield Step(host, RULES, fault=fault, stage="own")
        else:
            yield from setup.undoing_server(record, host, facts)

    def secrets(self, run: Run, record: Record, todo: Todo) -> Mapping[str, Any]:
        if todo.step.role != setup.SERVER or todo.step.undoes:
            return {}
        controller = run.fleet[record.controller]
        password = controller.read(PASSWORD)
        if not (password and password.isalnum()):
            password = secrets.token_hex(24).encode()
            controller.write(PASSWORD, password)
        return {"slurmdbd_password": password.decode()}

    def at(self, moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
        record = proposal.target.record
        accounting, controller = record.config.accounting, run.fleet[record.controller]
        required = setup.enforced(record.config)
        undoing = [t for t in proposal.plan.todos if t.step.undoes and t.step.role in (setup.SERVER, setup.ENROL)]
        if moment == "configured" and _may_meet_new_database(proposal):
            database.forget_cluster_id(controller, record.layout.state_dir)
        if moment == "configured" and accounting.enabled:
            if self._restoring:
                dump.load(run, record, self._restoring)
            # One that has been running all along answers at once.
            slow = not proposal.situation.record.installed or _sets_up_server(proposal)
            with run.report.phase("Preparing the accounting database") if slow else nullcontext():
                database.create_entries(controller, record.config.cluster)
                # slurmctld would hold the waiting jobs of anyone whom the database does not know.
                if proposal.plan.restarts.slurmctld and (state := slurm.state_if_up(controller)):
                    database.enrol(controller, (job.user for job in state.jobs), required)
        elif moment == "started" and accounting.enabled:
            database.set_limit(controller, accounting.max_gpus_per_user)
            database.adopt_jobs(controller, required)
            # The reservation for the test jobs can name only a user whom the database knows.
            prover = Prover(run, record, proposal.target.cluster, proposal.situation.facts, intent.verify_as)
            database.enrol(controller, [prover.user], required)
        if moment == "started" and undoing:
            with run.report.phase(
                "Stopping the old database" if accounting.enabled else "Turning accounting off"
            ) as phase:
                apply_todos(run, record, undoing, phase.detail)
                _hand_back_commands(run, proposal, [it.step.host for it in undoing if it.step.role == setup.ENROL])
        return False

    def job_options(self, prover: Prover) -> Iterable[str]:
        accounting = prover.record.config.accounting
        if not (accounting.enabled and accounting.max_gpus_per_user):
            if accounting.enabled and setup.enforced(prover.record.config):
                database.enrol(prover.controller, [prover.user])
            return ()
        database.lend_verify_qos(prover.controller, prover.user)
        return [f"--qos={database.VERIFY_QOS}"]

    def prove(self, prover: Prover, nodes: Sequence[Node]) -> Iterator[Proof]:
        accounting = prover.record.config.accounting
        if accounting.enabled:
            yield prove_recording(prover, nodes)
            if accounting.max_gpus_per_user:
                yield from prove_limit(prover, accounting.max_gpus_per_user)

    def diagnose(self, run: Run, situation: Situation) -> Iterator[Finding]:
        if (seen := self._seen(situation)) and not seen.rules:
            controller = run.fleet[situation.controller]
            unit = "slurmdbd" if controller.run("systemctl", "is-active", setup.UNITS[1]).ok else setup.UNITS[1]
            enforced = setup.enforced(situation.record.config)
            effect = "a new user cannot submit; other jobs go on" if enforced else "`sacct` fails; jobs go on"
            yield Finding(
                "accounting-down",
                (controller.name,),
                f"the accounting database does not answer, so {effect}",
                f"Run `labslurm install`, which starts it. If that fails, see `journalctl -u {unit}` there.",
                slurm.daemon_failure(controller, unit, "").evidence,
            )

    def backup(self, run: Run, record: Record) -> Iterable[Item]:
        return [dump.item(run, record)] if record.config.accounting.enabled else ()

    def restore(self, restoring: Restoring) -> Iterable[Store]:
        self._restoring = restoring
        return dump.stores(restoring)

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        undo = {setup.ENROL: setup.enrol_off(record), setup.SERVER: setup.server_off(record)}
        return {host: {role: undo[role] for role in undo if role in roles} for host, roles in stamped.items()}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterable[Leftovers]:
        return [Leftovers(("/run/labslurm-enrol",))]

    def kept(self, record: Record, is_controller: bool) -> Iterable[Kept]:
        return [Kept("the accounting database", setup.DATA_DIR, "state")] if is_controller else []

    def summary(self, record: Record) -> Iterable[str]:
        return ["Accounting is on: `labslurm usage` shows who used what."] if record.config.accounting.enabled else ()

    def _seen(self, situation: Situation) -> Seen | None:
        return situation.seen.get(self.name, {}).get(situation.controller)


def _hand_back_commands(run: Run, proposal: Proposal, hosts: Collection[str]) -> None:
    """sbatch and srun are links again, which slurm_install would take for a change by hand."""
    steps = {step.host: step for step in proposal.target.steps if step.role == "slurm_install"}

    def stamp(session: Session) -> None:
        step = steps[session.name]
        write_stamp(session, step.role, step.digest, step.watched)

    run.fleet.each(hosts, stamp)


def _may_meet_new_database(proposal: Proposal) -> bool:
    """Ours, or one that slurm.settings names."""
    before, after = (
        re.findall(r"(?im)^AccountingStorage(?:Type|Host)=.*", record.files.get("slurm.conf", ""))
        for record in (proposal.situation.record, proposal.target.record)
    )
    return bool(after) and (before != after or _sets_up_server(proposal))


def _sets_up_server(proposal: Proposal) -> bool:
    return any(todo.step.role == setup.SERVER and not todo.step.undoes for todo in proposal.plan.todos)


def _serves(record: Record, host: str) -> bool:
    return record.config.accounting.enabled and host == record.controller
