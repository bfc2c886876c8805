"""JupyterHub and the cluster's pages, behind nginx."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.cluster.tokens import token
from labslurm.config.recorded import RecordedPath
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.web import certificate, checks, site, verify, wheels
from labslurm.features.web.gather import Seen, read_host
from labslurm.features.web.site import HUB, HUB_SERVICE, JUPYTER, PROXY, PROXY_SERVICE
from labslurm.inventory.secret_source import read_secret
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Port, Requirement, Task
from labslurm.transport.artifact_cache import ArtifactCache
from labslurm.transport.session import Session

_OFF = {role: {f"{role}_enabled": False} for role in (JUPYTER, HUB, PROXY)}


class WebFeature(Feature):
    name = "web"
    roles = (Role(JUPYTER, off=_OFF[JUPYTER], reloads_systemd="never"), *(Role(it, _OFF[it]) for it in (HUB, PROXY)))

    def __init__(self) -> None:
        self._cache: Path | None = None
        self._new_pair: certificate.Pair | None = None  # None if the host keeps the one that it has

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        return read_host(session, facts, situation.config.web) if situation.config.web.enabled else None

    def _seen(self, situation: Situation) -> Mapping[str, Seen]:
        return situation.seen.get(self.name, {})

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        if not record.config.web.enabled:
            return record, ()
        seen, host = self._seen(situation), site.host_of(record)
        findings = [*checks.check_host(record), *checks.check_platforms(record, seen)]
        if not findings and host in seen:
            self._choose_certificate(ctx, record, seen[host].chain)
            findings += checks.check_ports(record, seen[host], situation.facts[host].firewall)
            findings += checks.check_passwords(record, seen[host])
            findings += checks.check_certificate(record, self._new_pair.chain if self._new_pair else seen[host].chain)
        self._cache = ArtifactCache(ctx.pool[record.controller]).folder
        return record, findings

    def _choose_certificate(self, ctx: Change, record: Record, chain: str) -> None:
        """The key is read only when a host is to get it."""
        web, served = record.config.web, certificate.parse(chain)
        if web.certificate and web.key:
            # Going back to earlier settings does not go back to an earlier certificate.
            stays = isinstance(web.certificate, RecordedPath) and served is not None
            if not stays and (given := certificate.read_chain(web.certificate)) != chain:
                self._new_pair = certificate.paired(given, read_secret(web.key, ctx.spec.access))
            return
        names = list(dict.fromkeys([site.name_of(record), record.hosts[site.host_of(record)].address]))
        lasts = served and certificate.is_ours(served) and certificate.days_left(served) >= certificate.RENEW_DAYS
        if not (served and lasts and certificate.covers(served, names[0])):
            self._new_pair = self._new_pair or certificate.self_signed(names)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        seen, wanted = self._seen(situation).get(host), set()
        if checks.needs_jupyter(record, host):
            wanted = {JUPYTER, HUB, PROXY} if host == site.host_of(record) else {JUPYTER}
        if wanted and seen and seen.platform:
            yield self._jupyter_task(host, seen.platform, seen.environment)
            if HUB in wanted:
                yield from (Port(site.API_PORT), _hub_task(record, seen.platform), self._proxy_task(record))
        for role in _OFF:
            if role in situation.facts[host].stamped and role not in wanted:
                yield Task(host, role, _OFF[role], undoes=True)

    def _jupyter_task(self, host: str, platform: wheels.Platform, installed: str) -> Task:
        given = {"jupyter_wheels": str(wheels.archive(platform, self._cache))} if self._cache else {}
        fault = None if installed == platform.environment else f"installs JupyterLab in {site.ENVIRONMENT}"
        return Task(host, JUPYTER, {"jupyter_name": platform.environment}, given, fault=fault, needs_test=True)

    def _proxy_task(self, record: Record) -> Task:
        loaded = ("/etc/labslurm-nginx/nginx.conf", site.CERTIFICATE, site.KEY, site.NOTEBOOK_CA)
        task = Task(
            site.host_of(record),
            PROXY,
            {f"{PROXY}_{key}": value for key, value in site.proxy_settings(record).items()},
            watched=(f"/etc/systemd/system/{PROXY_SERVICE}.service", *loaded),
            loads=loaded,
            enables=(PROXY_SERVICE,),
            service=PROXY_SERVICE,
            needs_test=True,
        )
        if (pair := self._new_pair) is None:
            return task
        secrets = {f"{PROXY}_certificate": pair.chain, f"{PROXY}_key": pair.key}
        return replace(task, fault="gets a new certificate", secrets=lambda _: secrets)

    @at("planned")
    def explain(self, ctx: Change) -> None:
        for todo in ctx.todos(HUB):
            if todo.task.undoes:
                ctx.add_to_plan(
                    f"{todo.task.host} stops serving the web site. Its notebooks' jobs run on, out of reach"
                )
            elif ctx.record.config.web.always_take_passwords:
                ctx.add_to_plan(
                    f"{site.url_of(ctx.record)} lets people log in with their password, even where sshd takes only "
                    "keys (web.always_take_passwords)"
                )
            elif HUB not in ctx.situation.facts[todo.task.host].stamped:
                ctx.add_to_plan(f"{site.url_of(ctx.record)} lets people log in with their password (web.enabled)")

    @at("waking")
    def fetch_wheels(self, ctx: Change) -> None:
        """Once the plan is agreed, and before any host is changed."""
        seen = self._seen(ctx.situation)
        hosts = [todo.task.host for todo in ctx.todos(JUPYTER) if todo.task.fault]
        for platform in {seen[host].platform for host in hosts}:
            if platform and self._cache and not wheels.archive(platform, self._cache).is_file():
                with ctx.report.phase(f"Fetching JupyterHub and JupyterLab for Python {platform.series}"):
                    wheels.fetch(platform, self._cache, ctx.proxy)

    @at("drained")
    def fetch_wheels_for_woken_nodes(self, ctx: Change) -> None:
        self.fetch_wheels(ctx)

    @at("finished")
    def summarize(self, ctx: Change) -> None:
        if not (self._new_pair and (made := certificate.parse(self._new_pair.chain))):
            return
        ctx.report.note(f"The web site is {site.url_of(ctx.record)}")
        if certificate.is_ours(made):
            ctx.report.note(
                'Its certificate is self-signed, so browsers will say "Your connection is not private" until '
                "web.certificate names a real one. People may go on (Advanced) if theirs shows this SHA-256 "
                f"fingerprint: {certificate.fingerprint(made)}"
            )

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        record = verifier.record
        if record.config.web.enabled and (host := site.host_of(record)) in names:
            yield verify.ask_site(verifier.ctx.pool[host], record)

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterable[TestResult]:
        # A node can take every other job while the site's host is away.
        if verifier.record.config.web.enabled and site.host_of(verifier.record) in verifier.present:
            yield verify.call_hub(verifier, [node.name for node in nodes])

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        record = situation.record
        if record.config.web.enabled and (seen := self._seen(situation).get(host := site.host_of(record))):
            yield from checks.check_ports(record, seen, situation.facts[host].firewall)
            yield from checks.check_passwords(record, seen)
            yield from checks.check_certificate(record, seen.chain)
            if (test := verify.ask_site(ctx.pool[host], record)).result == "failed":
                remedy = (
                    f"Run `labslurm install`. If it stays so, see `journalctl -u {HUB_SERVICE} -u {PROXY_SERVICE}`."
                )
                yield Finding("web-down", (host,), "the web site does not answer", remedy, (test.detail,))


def _hub_task(record: Record, platform: wheels.Platform) -> Task:
    password = token(record, "prometheus-reader") if record.config.is_monitored else ""
    settings = "/etc/labslurm-hub.json"
    return Task(
        site.host_of(record),
        HUB,
        {f"{HUB}_settings": site.hub_settings(record)},
        watched=(f"/etc/systemd/system/{HUB_SERVICE}.service", settings, "/opt/labslurm-hub/labslurm/web/__main__.py"),
        loads=(settings,),
        enables=(HUB_SERVICE,),
        service=HUB_SERVICE,
        depends_on=(site.code_digest(), platform.environment, password),
        secrets=lambda _: {f"{HUB}_prometheus_password": password},
        needs_test=True,
    )
