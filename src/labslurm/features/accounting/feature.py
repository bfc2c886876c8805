"""Accounting."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.gpu_limits import at_most, refuse_unknown_types
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.accounting import OWN_DATABASE_KEYS
from labslurm.config.model import Config
from labslurm.engine.apply import write_stamp
from labslurm.engine.change import Change, Proposal, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.accounting import dump, setup
from labslurm.features.accounting.verify import verify_limit, verify_recording
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Port, Requirement, Task
from labslurm.render.settings import Section
from labslurm.slurm import database
from labslurm.transport.session import Session

PASSWORD = "/var/lib/labslurm/slurmdbd.password"
RULES = "accounting_rules"


@dataclass(frozen=True)
class Seen:
    rules: database.Rules | None  # None where the database does not answer


class AccountingFeature(Feature):
    name = "accounting"
    roles = (Role(setup.SERVER), Role(setup.ENROL, places_commands=True), Role(RULES, reloads_systemd="never"))
    needs = ("mariadb",)

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        is_ours = setup.SERVER in facts.stamped and session.name == situation.controller
        if is_ours and situation.record.config.accounting.enabled:
            return Seen(database.read_rules(session))
        return None

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        theirs = [key for key in record.config.slurm.settings if key.lower() in OWN_DATABASE_KEYS]
        if record.config.accounting.enabled and theirs:
            cause = f"slurm.settings sets {theirs[0]}, which `accounting` needs for the database that it runs"
            return record, [Finding("accounting-conflict", (), cause, "Remove one of the two from labslurm.yml.")]
        if weights := record.config.accounting.gpu_weights:
            before = situation.record.config.accounting.gpu_weights
            refuse_unknown_types(cluster_of(record), weights, before, "accounting.gpu_weights")
        return record, ()

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        if config.accounting.enabled:
            yield setup.slurm_section(config, cluster)
        if config.accounting.sampling:
            yield setup.sampling_section(cluster)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        accounting, facts = record.config.accounting, situation.facts[host]
        if not accounting.enabled:
            yield from setup.undoing_tasks(record, host, facts)
            return
        yield setup.enrol_task(record, host)
        if host == record.controller:
            seen = self._seen(situation)
            yield Port(setup.port(record.config))
            server = setup.server_task(
                record, facts, "the database does not answer" if seen and not seen.rules else None
            )
            yield replace(server, secrets=_password)
            rules = (seen and seen.rules) or database.Rules(True, True, None)
            limit = accounting.max_gpus_per_user
            if fault := rules.fault(at_most(cluster_of(record), limit) if limit else {}):
                yield Task(host, RULES, fault=fault, stage="own")
        else:
            yield from setup.undoing_server(record, host, facts)

    @at("configured")
    def prepare_database(self, ctx: Change) -> None:
        record, controller = ctx.record, ctx.controller
        if _may_meet_new_database(ctx.proposal):
            database.forget_cluster_id(controller, record.layout.state_dir)
        if not record.config.accounting.enabled:
            return
        if ctx.restoring:
            dump.load(ctx, record, ctx.restoring)
        # One that has been running all along answers at once.
        slow = not ctx.situation.record.installed or _sets_up_server(ctx.proposal)
        with ctx.report.phase("Preparing the accounting database") if slow else nullcontext():
            database.create_entries(controller, record.config.cluster)
            # slurmctld would hold the waiting jobs of anyone whom the database does not know.
            if ctx.plan.restarts.slurmctld and (state := slurm.state_if_up(controller)):
                database.enrol(controller, (job.user for job in state.jobs), database.enforced(record.config))

    @at("started")
    def set_rules(self, ctx: Change) -> None:
        config, required = ctx.record.config, database.enforced(ctx.record.config)
        if config.accounting.enabled:
            database.set_limit(
                ctx.controller, at_most(ctx.proposal.target.cluster, config.accounting.max_gpus_per_user)
            )
            database.adopt_jobs(ctx.controller, required)
            # The reservation for the test jobs can name only a user whom the database knows.
            verifier = Verifier(
                ctx, ctx.record, ctx.proposal.target.cluster, ctx.situation.facts, ctx.options.verify_as
            )
            database.enrol(ctx.controller, [verifier.user], required)

    @at("started")
    def hand_back_commands(self, ctx: Change) -> None:
        """sbatch and srun are links again, which slurm_install would take for a change by hand."""
        hosts = [todo.task.host for todo in ctx.todos(setup.ENROL) if todo.task.undoes]
        tasks = {task.host: task for task in ctx.proposal.target.tasks if task.role == "slurm_install"}
        ctx.pool.each(hosts, lambda it: write_stamp(it, "slurm_install", tasks[it.name].digest, tasks[it.name].watched))

    @at("finished")
    def summarize(self, ctx: Change) -> None:
        if ctx.record.config.accounting.enabled:
            ctx.notes.append("Accounting is on: `labslurm usage` shows who used what.")

    def job_options(self, verifier: Verifier) -> Iterable[str]:
        accounting = verifier.record.config.accounting
        if not (accounting.enabled and (accounting.max_gpus_per_user or verifier.record.config.teams)):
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

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        for role, off in ((setup.ENROL, setup.enrol_off), (setup.SERVER, setup.server_off)):
            yield from (Task(host, role, off(removal.record)) for host in removal.having(role))
        yield Leftovers(("/run/labslurm-enrol",))

    def data(self, record: Record, is_controller: bool) -> Iterator[DataSet]:
        if is_controller:
            yield DataSet(
                "the accounting database",
                database.DATA_DIR,
                "state",
                backup=dump.items(record),
                before_backup=dump.install_tool,
                restore=dump.stores,
            )

    def _seen(self, situation: Situation) -> Seen | None:
        return situation.seen.get(self.name, {}).get(situation.controller)


def _password(controller: Session) -> dict[str, str]:
    password = controller.read(PASSWORD)
    if not (password and password.isalnum()):
        password = secrets.token_hex(24).encode()
        controller.write(PASSWORD, password)
    return {"slurmdbd_password": password.decode()}


def _may_meet_new_database(proposal: Proposal) -> bool:
    """Ours, or one that slurm.settings names."""
    before, after = (
        re.findall(r"(?im)^AccountingStorage(?:Type|Host)=.*", record.files.get("slurm.conf", ""))
        for record in (proposal.situation.record, proposal.target.record)
    )
    return bool(after) and (before != after or _sets_up_server(proposal))


def _sets_up_server(proposal: Proposal) -> bool:
    return any(todo.task.role == setup.SERVER and not todo.task.undoes for todo in proposal.plan.todos)
