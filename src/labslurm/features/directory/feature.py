"""`directory:`: sssd on every host, and for `managed` a server on the controller."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from labslurm import slurm
from labslurm.checks.accounts import BETWEEN_HOSTS
from labslurm.checks.finding import Finding, merged, refuse_faults
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.backup import Item
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.apply import apply_todos
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.login_guard import apply_guarded, undo_guarded
from labslurm.engine.restoring import Restoring, Store
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.directory import client, client_files, dump, health, ids, named_groups, senders, server
from labslurm.features.directory.ldap import connect_any
from labslurm.features.directory.local_users import check_local_users, judged, local_uids
from labslurm.features.directory.preflight import consult
from labslurm.features.directory.source import PORT, Source, source_of
from labslurm.features.directory.validation import Validator, check_local_administrator, check_users_jobs, own_hosts
from labslurm.phases.planning import Proposal
from labslurm.plan.leftovers import DataSet, Leftovers
from labslurm.plan.model import Todo
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.polling import poll
from labslurm.render.settings import Section
from labslurm.transport.roles import Work
from labslurm.transport.session import Session


def _is_managed(record: Record) -> bool:
    return record.config.directory is not None and record.config.directory.type == "managed"


def _answers(findings: Iterable[Finding]) -> bool:
    """One dead server among several does no harm."""
    silent = [it for it in findings if it.id in ("directory-unreachable", "directory-user-unknown")]
    return all(it.severity == "warning" for it in silent) and all(it.id != "directory-bind" for it in findings)


class DirectoryFeature(Feature):
    name = "directory"

    def __init__(self) -> None:
        self._validator = Validator()
        self._restoring: Restoring | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> client.Seen | None:
        wanted = situation.config.directory or situation.record.config.directory or client.ROLE in facts.stamped
        if not wanted:
            return None
        seen = client.gather(session, facts)
        self._validator.remember(session, situation, seen)
        return seen

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        record, findings = self._validator.validate(ctx, situation, record)
        groups = named_groups.check_new(
            ctx, situation, record.config, self._validator.source(record), _answers(findings)
        )
        return record, [
            *judged(ctx, situation, options, findings),
            # An adopted cluster runs with them already.
            *(finding.as_warning() if options.adopt else finding for finding in groups),
            *check_users_jobs(situation, record, situation.slurm),
        ]

    def slurm_settings(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        if config.directory:
            reason = "Else jobs get a user's old groups for ten minutes, even after a reload. sssd's cache answers."
            yield Section("Users come from a directory", {"GroupUpdateTime": "10"}, {"GroupUpdateTime": reason})

    def packages(self, record: Record, situation: Situation, host: str) -> Iterable[str]:
        if record.config.directory and host in own_hosts(situation):
            yield from client.PACKAGES
        if _is_managed(record) and host == record.controller:
            yield "slapd"

    def ports(self, record: Record, host: str) -> Iterable[str]:
        return [f"{PORT}/tcp"] if _is_managed(record) and host == record.controller else []

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        facts, source, seen = situation.facts[host], self._validator.source(record), own_hosts(situation).get(host)
        if _is_managed(record) and host == record.controller:
            address = record.hosts[host].address
            yield server.task(host, self._validator.keys_for(record), address, senders.addresses(record))
        elif server.ROLE in facts.stamped:
            yield Task(host, server.ROLE, {"ldap_server_enabled": False}, stage="own", undoes=True)
        if seen and source:
            yield client.task(host, seen, source, facts)
        elif seen and client.ROLE in facts.stamped:
            yield Task(host, client.ROLE, client.OFF, stage="own", undoes=True)

    def secrets(self, ctx: Context, record: Record, todo: Todo) -> Mapping[str, Any]:
        if todo.task.role == client.ROLE and (source := self._validator.source(record)):
            return {"sssd_client_conf": client_files.sssd_conf(source)}
        if todo.task.role == server.ROLE and not todo.task.undoes:
            return self._validator.keys_for(record).role_secrets()
        return {}

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        record = proposal.target.record
        if stage == "begin" and _is_managed(record):
            controller = ctx.pool[record.controller]
            controller.write(server.KEYS, self._validator.keys_for(record).model_dump_json().encode())
            if "slapd" not in proposal.situation.facts[record.controller].packages:
                # The package would start an empty server of its own.
                controller.check_output("systemctl", "mask", "slapd.service")
        if stage == "switching" and proposal.situation.record.config.directory and not record.config.directory:
            state = slurm.state_if_up(ctx.pool[record.controller])
            refuse_faults(check_users_jobs(proposal.situation, record, state), "logins are as they were")
        if stage == "configured":
            self._configure(ctx, proposal)
        return False

    def _configure(self, ctx: Context, proposal: Proposal) -> None:
        record, source = proposal.target.record, self._validator.source(proposal.target.record)
        earlier = proposal.situation.record
        servers = [todo for todo in proposal.plan.todos if todo.task.role == server.ROLE]
        clients = [todo for todo in proposal.plan.todos if todo.task.role == client.ROLE]
        # One that is back may know of ids that a restored directory does not.
        back = any(host.behind and name in proposal.situation.facts for name, host in earlier.hosts.items())
        if source and source.kind == "managed" and (servers or clients or back or self._restoring):
            self._serve(ctx, proposal, source, [todo for todo in servers if not todo.task.undoes])
        seen = own_hosts(proposal.situation)

        def check(session: Session) -> None:
            if source:
                # An sssd that is only being started again may have to do with its cache.
                client.require_working(session, source, not client.is_current(seen[session.name], source))

        wanting = [todo.task.host for todo in clients if not todo.task.undoes]
        if bare := [host for host in wanting if client.missing_packages(proposal.situation.facts[host])]:
            with ctx.report.phase("Downloading sssd"):
                ctx.pool.each(bare, client.download_packages)
        apply_guarded(ctx, record, "Setting up logins", clients, client.GUARDED, check)
        if stopping := [todo for todo in servers if todo.task.undoes]:
            with ctx.report.phase("Stopping the directory, whose data stays") as phase:
                apply_todos(ctx, record, stopping, phase.detail)

    def _serve(self, ctx: Context, proposal: Proposal, source: Source, todos: Sequence[Todo]) -> None:
        record, facts = proposal.target.record, proposal.situation.facts
        controller, keys = ctx.pool[record.controller], self._validator.keys_for(record)
        with ctx.report.phase("Starting the directory") as phase:
            apply_todos(ctx, record, todos, phase.detail)
            if self._restoring:
                dump.load(self._restoring)
            if not poll(lambda: controller.check_output("ss", "-Hltn", f"sport = :{PORT}"), 30):
                raise slurm.daemon_failure(controller, server.UNIT, "the directory does not start")
            members, everyone = facts.keys() & record.hosts.keys(), {*proposal.situation.hosts, *record.hosts}
            hosts = ids.Hosts(record.controller, members, facts.keys() - members, everyone - facts.keys())
            with connect_any(controller, keys.as_admin(source)) as ldap:
                server.seed(ldap, keys)
                ledger = ids.IdLedger(ctx.pool, hosts, ldap, True, (host.accounts for host in facts.values()))
                if self._restoring:
                    ledger.restored()
                ledger.save()
                server.add_missing_groups(ldap, source.allowed, ledger)
            answers = ctx.pool.each(members, partial(consult, source=source, local_uids={}))
            refuse_faults((one for answer in answers.values() for one in answer.findings), "logins are as they were")

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterable[TestResult]:
        source = source_of(verifier.record, "")
        return health.verify_job(verifier, source, nodes) if source else ()

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        source = source_of(situation.record, "")
        found = list(self._diagnose(ctx, situation, source) if source else check_local_users(ctx, situation, None, {}))
        found += named_groups.check_installed(ctx, situation) if _answers(found) else ()
        # doctor tells of these itself, host by host.
        return merged(finding for finding in found if finding.id not in BETWEEN_HOSTS)

    def _diagnose(self, ctx: Context, situation: Situation, source: Source) -> Iterator[Finding]:
        # The record must not choose where a host's password goes. A host that differs from it is told as drifted.
        installed = {host: seen.conf for host, seen in own_hosts(situation).items() if client.agrees(seen, source)}
        uids, namesakes = local_uids(situation), None
        # Hosts that share a refused password would lock its account between them, so one of each kind asks first.
        for password in {client_files.password_in(conf) for conf in installed.values()}:
            first, *others = [host for host, conf in installed.items() if client_files.password_in(conf) == password]
            theirs = replace(source, password=password)
            answers = [consult(ctx.pool[first], theirs, uids)]
            if not any(finding.id == "directory-bind" for finding in answers[0].findings):
                answers += ctx.pool.each(others, partial(consult, source=theirs, local_uids={})).values()
            namesakes = answers[0].namesakes if answers[0].learned is not None else namesakes
            yield from (finding for answer in answers for finding in answer.findings)
        yield from health.check_users(ctx, source, situation.facts)
        if namesakes is not None:
            yield from check_local_users(ctx, situation, source, namesakes)

    def backup(self, ctx: Context, record: Record) -> Iterable[Item]:
        return dump.items() if _is_managed(record) else ()

    def restore(self, restoring: Restoring) -> Iterable[Store]:
        self._validator, self._restoring = Validator(dump.saved_keys(restoring)), restoring
        return dump.stores(restoring)

    def check_leaving(self, ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterable[Finding]:
        return [finding for host in hosts for finding in check_local_administrator(ctx, host, situation.facts[host])]

    def let_go(self, ctx: Context, record: Record, stamped: Mapping[str, Collection[str]], for_good: bool) -> None:
        work = {host: {client.ROLE: client.OFF} for host, roles in stamped.items() if client.ROLE in roles}
        undo_guarded(ctx, record, "Taking the directory out of logins", work, client.GUARDED)
        # sssd 2.8 may crash as it stops, which would leave the host "degraded".
        ctx.pool.each(work, lambda session: session.run("systemctl", "reset-failed", "sssd"))
        for session in (ctx.pool[host] for host, roles in stamped.items() if server.ROLE in roles):
            if session.run("systemctl", "is-enabled", "slapd.service").stdout.strip() == "masked":
                session.check_output("sh", "-c", "systemctl unmask slapd.service && systemctl disable slapd.service")

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        off = {server.ROLE: {"ldap_server_enabled": False}}
        return {host: off for host, roles in stamped.items() if server.ROLE in roles}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterator[Leftovers]:
        yield Leftovers((server.FOLDER, ids.NOTE, f"/etc/systemd/system/{server.UNIT}.service"))
        if client.ROLE in stamped:
            yield Leftovers(packages=client.packages_to_purge(session))

    def kept(self, record: Record, is_controller: bool) -> Iterable[DataSet]:
        return [DataSet("the managed directory's accounts", server.DATA, "directory")] if is_controller else []

    def summary(self, record: Record) -> Iterable[str]:
        if _is_managed(record):
            yield "Add people with `labslurm user add NAME`, or bring in local accounts with `labslurm user import`."
