"""`directory:`: sssd on every host, and for `managed` a server on the controller."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from labslurm.checks.accounts import BETWEEN_HOSTS
from labslurm.checks.finding import Finding, merged, refuse_faults
from labslurm.checks.proofs import Proof
from labslurm.cluster.backup import Item
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.operations.apply import apply_todos
from labslurm.operations.part import Moment, Part
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.restoring import Restoring, Store
from labslurm.operations.run import Run, poll
from labslurm.parts.access.guard import apply_guarded, undo_guarded
from labslurm.parts.directory import client, client_files, dump, health, ids, named_groups, senders, server
from labslurm.parts.directory.ldap import connect_any
from labslurm.parts.directory.local_users import check_local_users, judged, local_uids
from labslurm.parts.directory.preflight import consult
from labslurm.parts.directory.settling import Settler, check_local_administrator, check_users_jobs, own_hosts
from labslurm.parts.directory.source import PORT, Source, source_of
from labslurm.plan.intent import Intent
from labslurm.plan.leftovers import Kept, Leftovers
from labslurm.plan.model import Todo
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote import slurm
from labslurm.remote.roles import Work
from labslurm.remote.session import Session
from labslurm.render.settings import Section
from labslurm.spec.config import Config


def _is_managed(record: Record) -> bool:
    return record.config.directory is not None and record.config.directory.type == "managed"


def _answers(findings: Iterable[Finding]) -> bool:
    """One dead server among several does no harm."""
    silent = [it for it in findings if it.id in ("directory-unreachable", "directory-user-unknown")]
    return all(it.severity == "warning" for it in silent) and all(it.id != "directory-bind" for it in findings)


class DirectoryPart(Part):
    name = "directory"

    def __init__(self) -> None:
        self._settler = Settler()
        self._restoring: Restoring | None = None

    def look(self, session: Session, facts: HostFacts, situation: Situation) -> client.Seen | None:
        wanted = situation.config.directory or situation.record.config.directory or client.ROLE in facts.stamped
        if not wanted:
            return None
        seen = client.look(session, facts)
        self._settler.remember(session, situation, seen)
        return seen

    def settle(
        self, run: Run, situation: Situation, intent: Intent, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        record, findings = self._settler.settle(run, situation, record)
        groups = named_groups.check_new(run, situation, record.config, self._settler.source(record), _answers(findings))
        return record, [
            *judged(run, situation, intent, findings),
            # An adopted cluster runs with them already.
            *(finding.as_warning() if intent.adopt else finding for finding in groups),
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

    def steps(self, record: Record, situation: Situation, host: str) -> Iterable[Step]:
        facts, source, seen = situation.facts[host], self._settler.source(record), own_hosts(situation).get(host)
        if _is_managed(record) and host == record.controller:
            address = record.hosts[host].address
            yield server.step(host, self._settler.keys_for(record), address, senders.addresses(record))
        elif server.ROLE in facts.stamped:
            yield Step(host, server.ROLE, {"ldap_server_enabled": False}, stage="own", undoes=True)
        if seen and source:
            yield client.step(host, seen, source, facts)
        elif seen and client.ROLE in facts.stamped:
            yield Step(host, client.ROLE, client.OFF, stage="own", undoes=True)

    def secrets(self, run: Run, record: Record, todo: Todo) -> Mapping[str, Any]:
        if todo.step.role == client.ROLE and (source := self._settler.source(record)):
            return {"sssd_client_conf": client_files.sssd_conf(source)}
        if todo.step.role == server.ROLE and not todo.step.undoes:
            return self._settler.keys_for(record).role_secrets()
        return {}

    def at(self, moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
        record = proposal.target.record
        if moment == "begin" and _is_managed(record):
            controller = run.fleet[record.controller]
            controller.write(server.KEYS, self._settler.keys_for(record).model_dump_json().encode())
            if "slapd" not in proposal.situation.facts[record.controller].packages:
                # The package would start an empty server of its own.
                controller.must("systemctl", "mask", "slapd.service")
        if moment == "switching" and proposal.situation.record.config.directory and not record.config.directory:
            state = slurm.state_if_up(run.fleet[record.controller])
            refuse_faults(check_users_jobs(proposal.situation, record, state), "logins are as they were")
        if moment == "configured":
            self._configure(run, proposal)
        return False

    def _configure(self, run: Run, proposal: Proposal) -> None:
        record, source = proposal.target.record, self._settler.source(proposal.target.record)
        earlier = proposal.situation.record
        servers = [todo for todo in proposal.plan.todos if todo.step.role == server.ROLE]
        clients = [todo for todo in proposal.plan.todos if todo.step.role == client.ROLE]
        # One that is back may know of ids that a restored directory does not.
        back = any(host.behind and name in proposal.situation.facts for name, host in earlier.hosts.items())
        if source and source.kind == "managed" and (servers or clients or back or self._restoring):
            self._serve(run, proposal, source, [todo for todo in servers if not todo.step.undoes])
        seen = own_hosts(proposal.situation)

        def check(session: Session) -> None:
            if source:
                # An sssd that is only being started again may have to do with its cache.
                client.require_working(session, source, not client.is_current(seen[session.name], source))

        wanting = [todo.step.host for todo in clients if not todo.step.undoes]
        if bare := [host for host in wanting if client.missing_packages(proposal.situation.facts[host])]:
            with run.report.phase("Downloading sssd"):
                run.fleet.each(bare, client.download_packages)
        apply_guarded(run, record, "Setting up logins", clients, client.GUARDED, check)
        if stopping := [todo for todo in servers if todo.step.undoes]:
            with run.report.phase("Stopping the directory, whose data stays") as phase:
                apply_todos(run, record, stopping, phase.detail)

    def _serve(self, run: Run, proposal: Proposal, source: Source, todos: Sequence[Todo]) -> None:
        record, facts = proposal.target.record, proposal.situation.facts
        controller, keys = run.fleet[record.controller], self._settler.keys_for(record)
        with run.report.phase("Starting the directory") as phase:
            apply_todos(run, record, todos, phase.detail)
            if self._restoring:
                dump.load(self._restoring)
            if not poll(lambda: controller.must("ss", "-Hltn", f"sport = :{PORT}"), 30):
                raise slurm.daemon_failure(controller, server.UNIT, "the directory does not start")
            members, everyone = facts.keys() & record.hosts.keys(), {*proposal.situation.hosts, *record.hosts}
            hosts = ids.Hosts(record.controller, members, facts.keys() - members, everyone - facts.keys())
            with connect_any(controller, keys.as_admin(source)) as ldap:
                server.seed(ldap, keys)
                ledger = ids.IdLedger(run.fleet, hosts, ldap, True, (host.accounts for host in facts.values()))
                if self._restoring:
                    ledger.restored()
                ledger.save()
                server.add_missing_groups(ldap, source.allowed, ledger)
            answers = run.fleet.each(members, partial(consult, source=source, local_uids={}))
            refuse_faults((one for answer in answers.values() for one in answer.findings), "logins are as they were")

    def prove(self, prover: Prover, nodes: Sequence[Node]) -> Iterable[Proof]:
        source = source_of(prover.record, "")
        return health.prove_job(prover, source, nodes) if source else ()

    def diagnose(self, run: Run, situation: Situation) -> Iterable[Finding]:
        source = source_of(situation.record, "")
        found = list(self._diagnose(run, situation, source) if source else check_local_users(run, situation, None, {}))
        found += named_groups.check_installed(run, situation) if _answers(found) else ()
        # doctor tells of these itself, host by host.
        return merged(finding for finding in found if finding.id not in BETWEEN_HOSTS)

    def _diagnose(self, run: Run, situation: Situation, source: Source) -> Iterator[Finding]:
        # The record must not choose where a host's password goes. A host that differs from it is told as drifted.
        installed = {host: seen.conf for host, seen in own_hosts(situation).items() if client.agrees(seen, source)}
        uids, namesakes = local_uids(situation), None
        # Hosts that share a refused password would lock its account between them, so one of each kind asks first.
        for password in {client_files.password_in(conf) for conf in installed.values()}:
            first, *others = [host for host, conf in installed.items() if client_files.password_in(conf) == password]
            theirs = replace(source, password=password)
            answers = [consult(run.fleet[first], theirs, uids)]
            if not any(finding.id == "directory-bind" for finding in answers[0].findings):
                answers += run.fleet.each(others, partial(consult, source=theirs, local_uids={})).values()
            namesakes = answers[0].namesakes if answers[0].learned is not None else namesakes
            yield from (finding for answer in answers for finding in answer.findings)
        yield from health.check_users(run, source, situation.facts)
        if namesakes is not None:
            yield from check_local_users(run, situation, source, namesakes)

    def backup(self, run: Run, record: Record) -> Iterable[Item]:
        return dump.items() if _is_managed(record) else ()

    def restore(self, restoring: Restoring) -> Iterable[Store]:
        self._settler, self._restoring = Settler(dump.saved_keys(restoring)), restoring
        return dump.stores(restoring)

    def check_leaving(self, run: Run, situation: Situation, hosts: Collection[str]) -> Iterable[Finding]:
        return [finding for host in hosts for finding in check_local_administrator(run, host, situation.facts[host])]

    def let_go(self, run: Run, record: Record, stamped: Mapping[str, Collection[str]], for_good: bool) -> None:
        work = {host: {client.ROLE: client.OFF} for host, roles in stamped.items() if client.ROLE in roles}
        undo_guarded(run, record, "Taking the directory out of logins", work, client.GUARDED)
        # sssd 2.8 may crash as it stops, which would leave the host "degraded".
        run.fleet.each(work, lambda session: session.run("systemctl", "reset-failed", "sssd"))
        for session in (run.fleet[host] for host, roles in stamped.items() if server.ROLE in roles):
            if session.run("systemctl", "is-enabled", "slapd.service").stdout.strip() == "masked":
                session.must("sh", "-c", "systemctl unmask slapd.service && systemctl disable slapd.service")

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        off = {server.ROLE: {"ldap_server_enabled": False}}
        return {host: off for host, roles in stamped.items() if server.ROLE in roles}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterator[Leftovers]:
        yield Leftovers((server.FOLDER, ids.NOTE, f"/etc/systemd/system/{server.UNIT}.service"))
        if client.ROLE in stamped:
            yield Leftovers(packages=client.packages_to_purge(session))

    def kept(self, record: Record, is_controller: bool) -> Iterable[Kept]:
        return [Kept("the managed directory's accounts", server.DATA, "directory")] if is_controller else []

    def summary(self, record: Record) -> Iterable[str]:
        if _is_managed(record):
            yield "Add people with `labslurm user add NAME`, or bring in local accounts with `labslurm user import`."
