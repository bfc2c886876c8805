"""How accounting joins a run."""

import re
import secrets
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.backup import Item
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.accounting import OWN_DATABASE_KEYS
from labslurm.config.model import Config
from labslurm.engine.apply import apply_todos, write_stamp
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.restoring import Restoring, Store
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.accounting import dump, setup
from labslurm.features.accounting.verify import verify_limit, verify_recording
from labslurm.phases.planning import Proposal
from labslurm.plan.leftovers import DataSet, Leftovers
from labslurm.plan.model import Todo
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section
from labslurm.slurm import database
from labslurm.transport.roles import Work
from labslurm.transport.session import Session

PASSWORD = "/var/lib/labslurm/slurmdbd.password"
RULES = "accounting_rules"


@dataclass(frozen=True)
class Seen:
    rules: database.Rules | None  # None where the database does not answer


class AccountingFeature(Feature):
    name = "accounting"
    _restoring: Restoring | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        is_ours = setup.SERVER in facts.stamped and session.name == situation.controller
        if is_ours and situation.record.config.accounting.enabled:
            return Seen(database.read_rules(session))
        return None

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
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

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        accounting, facts = record.config.accounting, situation.facts[host]
        if not accounting.enabled:
            yield from setup.undoing_tasks(record, host, facts)
            return
        yield setup.enrol_task(record, host)
        if _serves(record, host):
            seen = self._seen(situation)
            yield setup.server_task(record, facts, "the database does not answer" if seen and not seen.rules else None)
            rules = (seen and seen.rules) or database.Rules(True, True, None)
            if fault := rules.fault(accounting.max_gpus_per_user):
                yield Task(host, RULES, fault=fault, stage="own")
        else:
            yield from setup.undoing_server(record, host, facts)

    def secrets(self, ctx: Context, record: Record, todo: Todo) -> Mapping[str, Any]:
        if todo.task.role != setup.SERVER or todo.task.undoes:
            return {}
        controller = ctx.pool[record.controller]
        password = controller.read(PASSWORD)
        if not (password and password.isalnum()):
            password = secrets.token_hex(24).encode()
            controller.write(PASSWORD, password)
        return {"slurmdbd_password": password.decode()}

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        record = proposal.target.record
        accounting, controller = record.config.accounting, ctx.pool[record.controller]
        required = database.enforced(record.config)
        undoing = [t for t in proposal.plan.todos if t.task.undoes and t.task.role in (setup.SERVER, setup.ENROL)]
        if stage == "configured" and _may_meet_new_database(proposal):
            database.forget_cluster_id(controller, record.layout.state_dir)
        if stage == "configured" and accounting.enabled:
            if self._restoring:
                dump.load(ctx, record, self._restoring)
            # One that has been running all along answers at once.
            slow = not proposal.situation.record.installed or _sets_up_server(proposal)
            with ctx.report.phase("Preparing the accounting database") if slow else nullcontext():
                database.create_entries(controller, record.config.cluster)
                # slurmctld would hold the waiting jobs of anyone whom the database does not know.
                if proposal.plan.restarts.slurmctld and (state := slurm.state_if_up(controller)):
                    database.enrol(controller, (job.user for job in state.jobs), required)
        elif stage == "started" and accounting.enabled:
            database.set_limit(controller, accounting.max_gpus_per_user)
            database.adopt_jobs(controller, required)
            # The reservation for the test jobs can name only a user whom the database knows.
            verifier = Verifier(ctx, record, proposal.target.cluster, proposal.situation.facts, options.verify_as)
            database.enrol(controller, [verifier.user], required)
        if stage == "started" and undoing:
            with ctx.report.phase(
                "Stopping the old database" if accounting.enabled else "Turning accounting off"
            ) as phase:
                apply_todos(ctx, record, undoing, phase.detail)
                _hand_back_commands(ctx, proposal, [it.task.host for it in undoing if it.task.role == setup.ENROL])
        return False

    def job_options(self, verifier: Verifier) -> Iterable[str]:
        accounting = verifier.record.config.accounting
        if not (accounting.enabled and accounting.max_gpus_per_user):
            if accounting.enabled and database.enforced(verifier.record.config):
                database.enrol(verifier.controller, [verifier.user])
            return ()
        database.lend_verify_qos(verifier.controller, verifier.user)
        return [f"--qos={database.VERIFY_QOS}"]

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        accounting = verifier.record.config.accounting
        if accounting.enabled:
            yield verify_recording(verifier, nodes)
            if accounting.max_gpus_per_user:
                yield from verify_limit(verifier, accounting.max_gpus_per_user)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        if (seen := self._seen(situation)) and not seen.rules:
            controller = ctx.pool[situation.controller]
            unit = "slurmdbd" if controller.run("systemctl", "is-active", database.UNITS[1]).ok else database.UNITS[1]
            enforced = database.enforced(situation.record.config)
            effect = "a new user cannot submit; other jobs go on" if enforced else "`sacct` fails; jobs go on"
            yield Finding(
                "accounting-down",
                (controller.name,),
                f"the accounting database does not answer, so {effect}",
                f"Run `labslurm install`, which starts it. If that fails, see `journalctl -u {unit}` there.",
                slurm.daemon_failure(controller, unit, "").evidence,
            )

    def backup(self, ctx: Context, record: Record) -> Iterable[Item]:
        return [dump.item(ctx, record)] if record.config.accounting.enabled else ()

    def restore(self, restoring: Restoring) -> Iterable[Store]:
        self._restoring = restoring
        return dump.stores(restoring)

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        undo = {setup.ENROL: setup.enrol_off(record), setup.SERVER: setup.server_off(record)}
        return {host: {role: undo[role] for role in undo if role in roles} for host, roles in stamped.items()}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterable[Leftovers]:
        return [Leftovers(("/run/labslurm-enrol",))]

    def kept(self, record: Record, is_controller: bool) -> Iterable[DataSet]:
        return [DataSet("the accounting database", database.DATA_DIR, "state")] if is_controller else []

    def summary(self, record: Record) -> Iterable[str]:
        return ["Accounting is on: `labslurm usage` shows who used what."] if record.config.accounting.enabled else ()

    def _seen(self, situation: Situation) -> Seen | None:
        return situation.seen.get(self.name, {}).get(situation.controller)


def _hand_back_commands(ctx: Context, proposal: Proposal, hosts: Collection[str]) -> None:
    """sbatch and srun are links again, which slurm_install would take for a change by hand."""
    tasks = {task.host: task for task in proposal.target.tasks if task.role == "slurm_install"}

    def stamp(session: Session) -> None:
        task = tasks[session.name]
        write_stamp(session, task.role, task.digest, task.watched)

    ctx.pool.each(hosts, stamp)


def _may_meet_new_database(proposal: Proposal) -> bool:
    """Ours, or one that slurm.settings names."""
    before, after = (
        re.findall(r"(?im)^AccountingStorage(?:Type|Host)=.*", record.files.get("slurm.conf", ""))
        for record in (proposal.situation.record, proposal.target.record)
    )
    return bool(after) and (before != after or _sets_up_server(proposal))


def _sets_up_server(proposal: Proposal) -> bool:
    return any(todo.task.role == setup.SERVER and not todo.task.undoes for todo in proposal.plan.todos)


def _serves(record: Record, host: str) -> bool:
    return record.config.accounting.enabled and host == record.controller
