"""`directory:`: sssd on every host, and for `managed` a server on the controller."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from labslurm import slurm
from labslurm.checks.accounts import BETWEEN_HOSTS
from labslurm.checks.finding import Finding, merged, refuse_faults
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.apply import apply_in_phase, apply_todos, removing
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.login_guard import apply_guarded
from labslurm.engine.restoring import Restoring, Store
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.directory import client, client_files, dump, health, ids, named_groups, senders, server
from labslurm.features.directory.ldap import connect_any
from labslurm.features.directory.local_users import check_local_users, judged, local_uids
from labslurm.features.directory.preflight import consult
from labslurm.features.directory.source import PORT, Source, source_of
from labslurm.features.directory.validation import Validator, check_leavers, check_users_jobs, own_hosts
from labslurm.plan.model import Todo
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Port, Requirement, Task
from labslurm.polling import poll
from labslurm.render.settings import Section
from labslurm.transport.session import Session


def _is_managed(record: Record) -> bool:
    return record.config.directory is not None and record.config.directory.type == "managed"


def _answers(findings: Iterable[Finding]) -> bool:
    """One dead server among several does no harm."""
    silent = [it for it in findings if it.id in ("directory-unreachable", "directory-user-unknown")]
    return all(it.severity == "warning" for it in silent) and all(it.id != "directory-bind" for it in findings)


class DirectoryFeature(Feature):
    name = "directory"
    roles = (Role(server.ROLE, off={"ldap_server_enabled": False}), Role(client.ROLE))

    def __init__(self) -> None:
        self._validator = Validator()

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> client.Seen | None:
        wanted = situation.config.directory or situation.record.config.directory or client.ROLE in facts.stamped
        if not wanted:
            return None
        seen = client.gather(session, facts)
        self._validator.remember(session, situation, seen)
        return seen

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        record, findings = self._validator.validate(ctx, situation, record)
        groups = named_groups.check_new(
            ctx, situation, record.config, self._validator.source(record), _answers(findings)
        )
        return record, [
            *judged(ctx, situation, ctx.options, findings),
            # An adopted cluster runs with them already.
            *(finding.as_warning() if ctx.options.adopt else finding for finding in groups),
            *check_users_jobs(situation, record, situation.slurm),
        ]

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        if config.directory:
            reason = "Else jobs get a user's old groups for ten minutes, even after a reload. sssd's cache answers."
            yield Section("Users come from a directory", {"GroupUpdateTime": "10"}, {"GroupUpdateTime": reason})

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        facts, source, seen = situation.facts[host], self._validator.source(record), own_hosts(situation).get(host)
        yield Packages(client.PACKAGES if record.config.directory and host in own_hosts(situation) else ())
        if _is_managed(record) and host == record.controller:
            keys = self._validator.keys_for(record)
            task = server.task(host, keys, record.hosts[host].address, senders.addresses(record))
            yield from (Packages(["slapd"]), Port(PORT), replace(task, secrets=lambda _: keys.role_secrets()))
        elif server.ROLE in facts.stamped:
            yield Task(host, server.ROLE, {"ldap_server_enabled": False}, stage="own", undoes=True)
        if seen and source:
            task = client.task(host, seen, source, facts)
            yield replace(task, secrets=lambda _: {"sssd_client_conf": client_files.sssd_conf(source)})
        elif seen and client.ROLE in facts.stamped:
            yield Task(host, client.ROLE, client.OFF, stage="own", undoes=True)

    @at("begin")
    def place_keys(self, ctx: Change) -> None:
        if _is_managed(ctx.record):
            ctx.controller.write(server.KEYS, self._validator.keys_for(ctx.record).model_dump_json().encode())
            if "slapd" not in ctx.situation.facts[ctx.record.controller].packages:
                # The package would start an empty server of its own.
                ctx.controller.check_output("systemctl", "mask", "slapd.service")

    @at("switching")
    def spare_users_jobs(self, ctx: Change) -> None:
        if ctx.situation.record.config.directory and not ctx.record.config.directory:
            state = slurm.state_if_up(ctx.controller)
            refuse_faults(check_users_jobs(ctx.situation, ctx.record, state), "logins are as they were")

    @at("finished")
    def summarize(self, ctx: Change) -> None:
        if _is_managed(ctx.record):
            ctx.notes.append(
                "Add people with `labslurm user add NAME`, or bring in local accounts with `labslurm user import`."
            )

    @at("configured")
    def set_up(self, ctx: Change) -> None:
        record, source, earlier = ctx.record, self._validator.source(ctx.record), ctx.situation.record
        servers, clients = ctx.todos(server.ROLE), ctx.todos(client.ROLE)
        # One that is back may know of ids that a restored directory does not.
        back = any(host.behind and name in ctx.situation.facts for name, host in earlier.hosts.items())
        if source and source.kind == "managed" and (servers or clients or back or ctx.restoring):
            self._serve(ctx, source, [todo for todo in servers if not todo.task.undoes])
        seen = own_hosts(ctx.situation)

        def check(session: Session) -> None:
            if source:
                # An sssd that is only being started again may have to do with its cache.
                client.require_working(session, source, not client.is_current(seen[session.name], source))

        wanting = [todo.task.host for todo in clients if not todo.task.undoes]
        if bare := [host for host in wanting if client.missing_packages(ctx.situation.facts[host])]:
            with ctx.report.phase("Downloading sssd"):
                ctx.pool.each(bare, client.download_packages)
        apply_guarded(ctx, record, "Setting up logins", clients, client.GUARDED, check)
        apply_in_phase(ctx, "Stopping the directory, whose data stays", [todo for todo in servers if todo.task.undoes])

    def _serve(self, ctx: Change, source: Source, todos: Sequence[Todo]) -> None:
        record, facts = ctx.record, ctx.situation.facts
        controller, keys = ctx.pool[record.controller], self._validator.keys_for(record)
        with ctx.report.phase("Starting the directory") as phase:
            apply_todos(ctx, todos, phase.detail)
            if ctx.restoring:
                dump.load(ctx.restoring)
            if not poll(lambda: controller.check_output("ss", "-Hltn", f"sport = :{PORT}"), 30):
                raise slurm.daemon_failure(controller, server.UNIT, "the directory does not start")
            members, everyone = facts.keys() & record.hosts.keys(), {*ctx.situation.hosts, *record.hosts}
            hosts = ids.Hosts(record.controller, members, facts.keys() - members, everyone - facts.keys())
            with connect_any(controller, keys.as_admin(source)) as ldap:
                server.seed(ldap, keys)
                ledger = ids.IdLedger(ctx.pool, hosts, ldap, True, (host.accounts for host in facts.values()))
                if ctx.restoring:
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

    def validate_removal(self, ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterable[Finding]:
        return list(check_leavers(ctx, situation, hosts))

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        clients = removal.having(client.ROLE)
        todos = removing(Task(host, client.ROLE, client.OFF) for host in clients)
        apply_guarded(ctx, removal.record, "Taking the directory out of logins", todos, client.GUARDED)
        # sssd 2.8 may crash as it stops, which would leave the host "degraded".
        ctx.pool.each(clients, lambda session: session.run("systemctl", "reset-failed", "sssd"))
        for session in (ctx.pool[host] for host in removal.having(server.ROLE)):
            if session.run("systemctl", "is-enabled", "slapd.service").stdout.strip() == "masked":
                session.check_output("sh", "-c", "systemctl unmask slapd.service && systemctl disable slapd.service")
        yield Leftovers((server.FOLDER, ids.NOTE, f"/etc/systemd/system/{server.UNIT}.service"))
        for host, packages in ctx.pool.each(clients, client.packages_to_purge).items():
            yield Leftovers(packages=packages, hosts=[host])

    def data(self, record: Record, is_controller: bool) -> Iterator[DataSet]:
        if is_controller:
            title, items = "the managed directory's accounts", dump.items() if _is_managed(record) else ()
            yield DataSet(title, server.DATA, "directory", backup=tuple(items), restore=self._restore)

    def _restore(self, restoring: Restoring) -> Iterable[Store]:
        self._validator = Validator(dump.saved_keys(restoring))
        return dump.stores(restoring)
