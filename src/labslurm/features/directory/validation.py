"""The directory's preflight, and the secrets that a run holds in memory for it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from labslurm.checks.finding import Finding, merged
from labslurm.cluster.own_settings import recipient
from labslurm.cluster.record import Record
from labslurm.config.identity import Directory
from labslurm.config.recorded import RecordedPath
from labslurm.engine.context import Context
from labslurm.errors import InputError
from labslurm.facts.slurm import SlurmState
from labslurm.features.directory import certificates, client, client_files, senders, server, ssh_passwords
from labslurm.features.directory.local_users import check_between_hosts, check_local_users, local_uids
from labslurm.features.directory.preflight import Answer, consult
from labslurm.features.directory.source import Source, source_of
from labslurm.inventory.secret_source import read_secret
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

PART = "directory"


def own_hosts(situation: Situation) -> dict[str, client.Seen]:
    """The hosts whose sssd is ours to set up, the controller first."""
    seen = situation.seen.get(PART, {})
    return {host: seen[host] for host in situation.hosts if host in seen and not seen[host].foreign}


def _account(config: Directory) -> tuple[object, ...]:
    return config.bind_dn, config.base


class Validator:
    def __init__(self, keys: server.Keys | None = None) -> None:
        self._keys = keys
        # The controller's by account, as a run that goes back needs the earlier one too.
        self._passwords: dict[tuple[object, ...], str] = {}
        # The administrator's, by those whom their own file gives it to.
        self._own_passwords: dict[tuple[object, ...], str] = {}
        self._answers: dict[str, Answer] = {}

    def remember(self, session: Session, situation: Situation, seen: client.Seen) -> None:
        """Note the secrets that are in use."""
        before, after = situation.record.config.directory, situation.config.directory
        if before and (password := client_files.password_in(seen.conf)) and session.name == situation.controller:
            self._passwords.setdefault(_account(before), password)
        if session.name == situation.controller and any(it and it.type == "managed" for it in (before, after)):
            self._keys = self._keys or server.read_keys(session)

    def keys_for(self, record: Record) -> server.Keys:
        self._keys = (self._keys or server.Keys.new()).serving(record.hosts[record.controller].address)
        return self._keys

    def source(self, record: Record) -> Source | None:
        config = record.config.directory
        if config and config.type == "managed":
            return source_of(record, self.keys_for(record).reader_password)
        if config is None:
            return None
        own = self._own_passwords.get(recipient(config))
        return source_of(record, own or self._passwords.get(_account(config), ""))

    def validate(self, ctx: Context, situation: Situation, record: Record) -> tuple[Record, list[Finding]]:
        config, leavers = record.config.directory, situation.facts.keys() - record.hosts.keys()
        findings = list(check_leavers(ctx, situation, leavers))
        others = {name: kept for name, kept in record.parts.items() if name != PART}
        if config is None:
            return record.but(parts=others), [*findings, *check_local_users(ctx, situation, None, {})]
        hosts = {host: seen for host, seen in own_hosts(situation).items() if host in record.hosts}
        if hosts:
            findings += self._fetch_password(ctx, config)
        ca = self.keys_for(record).ca if config.type == "managed" else _outside_ca(config, situation.record)
        kept = {**record.parts.get(PART, {}), "ca": ca}
        kept["senders"] = dict(senders.find(ctx, situation, record)) if config.type == "managed" else {}
        source = self.source(record.but(parts={PART: kept}))
        assert source is not None
        findings += _warnings(source, source_of(situation.record, ""))
        for host, seen in situation.seen[PART].items():
            if host in record.hosts:
                findings += client.check_host(host, seen, source)
                findings += ssh_passwords.check_turned_off(host, seen, source)
        answer = self._consult(ctx, situation, source, hosts) if hosts else Answer()
        kept["learned"] = dict(source.learned if answer.learned is None else answer.learned)
        if answer.learned is not None or not any(seen.conf for seen in hosts.values()):
            findings += check_local_users(ctx, situation, source, answer.namesakes)
        else:
            findings += check_between_hosts(ctx, situation)
        return record.but(parts={**others, PART: kept}), merged([*findings, *answer.findings])

    def _fetch_password(self, ctx: Context, config: Directory) -> Iterator[Finding]:
        if not config.bind_password:
            return
        try:
            self._own_passwords[recipient(config)] = read_secret(config.bind_password, ctx.spec.access)
        except InputError as error:
            if _account(config) not in self._passwords:
                raise
            cause = f"{error.cause}, so the bind password stays the one that the controller has"
            yield Finding("bind-password-kept", (), cause, error.remedy, severity="warning")

    def _consult(self, ctx: Context, situation: Situation, source: Source, hosts: Mapping[str, client.Seen]) -> Answer:
        """Ask by way of one host, and then of each whose settings are to change."""
        first = next(iter(hosts))
        if source.kind == "managed" and not hosts[first].conf.count(client_files.domain_name(source)):
            return Answer()  # It is asked once it has been started.
        if first not in self._answers:
            self._answers[first] = consult(ctx.pool[first], source, local_uids(situation))
        answer = self._answers[first]
        if source.kind == "managed":
            # Whatever is wrong with it is this run's to fix.
            return replace(answer, findings=[])
        source = source if answer.learned is None else replace(source, learned=answer.learned)
        changing = [host for host, seen in hosts.items() if not client.is_current(seen, source)]
        if not changing:
            # Logins go on from the cache, and other changes need not wait for the directory.
            return replace(answer, findings=[finding.as_warning() for finding in answer.findings])
        if not any(finding.severity == "fault" for finding in answer.findings):
            unasked = [host for host in changing if host not in self._answers]
            self._answers |= ctx.pool.each(unasked, partial(consult, source=source, local_uids={}))
        return replace(answer, findings=[finding for each in self._answers.values() for finding in each.findings])


def _outside_ca(config: Directory, before: Record) -> str:
    installed = source_of(before, "")
    if isinstance(config.ca_cert, RecordedPath) and installed and installed.config.ca_cert == config.ca_cert:
        return installed.ca
    return certificates.read_ca(config.ca_cert) if config.ca_cert else ""


def _warnings(source: Source, before: Source | None) -> Iterator[Finding]:
    if source.config.insecure_no_tls:
        cause = "directory.insecure_no_tls is on: every password crosses the network unencrypted"
        yield Finding("directory-insecure", (), cause, "Turn on TLS on the server.", severity="warning")
    if before and client_files.domain_name(before) != client_files.domain_name(source):
        cause = "this changes where uids come from, and users' files and jobs keep the old ones"
        yield Finding("directory-replaced", (), cause, "Chown the files of those whose uid changes.", (), "warning")


def check_users_jobs(situation: Situation, wanted: Record, state: SlurmState | None) -> Iterator[Finding]:
    """A job whose owner has no name any more starts no further step."""
    facts = situation.facts.get(situation.controller)
    if not (state and facts and situation.record.config.directory) or wanted.config.directory or wanted.restoring:
        return
    if jobs := [job for job in state.jobs if job.user not in facts.accounts.uids and job.state != "COMPLETING"]:
        cause = "users of the directory still have jobs, which would fail without it"
        remedy = "Keep `directory` in labslurm.yml until they have ended, or cancel them with `scancel N`."
        yield Finding("directory-in-use", (), cause, remedy, tuple(map(str, jobs)))


def check_leavers(ctx: Context, situation: Situation, hosts: Iterable[str]) -> Iterator[Finding]:
    """For hosts that are about to lose the directory."""
    for host in hosts:
        facts, session = situation.facts[host], ctx.pool[host]
        account = (session.connection.local and os.environ.get("SUDO_USER")) or session.user
        if client.ROLE in facts.stamped and account not in facts.accounts.uids:
            cause = f"{account} comes from the directory, and could not log in once it has left the cluster"
            yield Finding("would-lock-out", (host,), cause, "Connect to it as a local administrator.")
