"""Metrics and alerts."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from labslurm.checks.finding import INSTALL, Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.record import Record
from labslurm.config.monitoring import Notify
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.unpacked import apt_offers_others
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.monitoring import endpoints, files
from labslurm.features.monitoring.client import NoAnswer, ask
from labslurm.onhost import monitoring_settings as ours
from labslurm.onhost.textfile import FOLDER as GAUGES
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Port, Requirement, Task
from labslurm.polling import poll
from labslurm.transport.session import Session

PROGRAMS, EXPORTER, SERVER = "monitoring_programs", "node_exporter", "prometheus"
# The packages are only unpacked. Installed, they would start on every address, or take over the lab's own.
ROOT = "/opt/labslurm-monitoring"
LEAST_FREE_MB = 1000
_UNITS = {EXPORTER: (ours.EXPORTER, ours.HOST_METRICS), SERVER: (ours.PROMETHEUS, ours.ALERTMANAGER, ours.NOTIFIER)}
_MODULES = "/usr/local/libexec/labslurm/onhost"


@dataclass(frozen=True)
class Seen:
    has_old_programs: bool
    broken: tuple[str, ...]


def _packages(is_controller: bool) -> list[str]:
    return ["prometheus-node-exporter", *(["prometheus", "prometheus-alertmanager"] if is_controller else [])]


def _off(role: str) -> dict[str, bool]:
    return {f"{role}_enabled": False}


class MonitoringFeature(Feature):
    name = "monitoring"
    roles = tuple(Role(role, off=_off(role)) for role in (PROGRAMS, EXPORTER, SERVER))

    def __init__(self) -> None:
        # The addresses stay here, and out of the situation, which others may print.
        self._stored: dict[str, str] = {}
        self._wanted: tuple[Notify, dict[str, str]] | None = None
        self._changing: Collection[str] = ()

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        if not facts.stamped & {PROGRAMS, EXPORTER}:
            return None
        if SERVER in facts.stamped:
            self._stored = endpoints.parse_stored(session.read(ours.CONTROLLER)) or self._stored
        try:
            broken = tuple(map(str, ask(session, "broken")))
        except NoAnswer:
            broken = ()  # Then its files are not as the role left them.
        return Seen(apt_offers_others(session, ROOT, _packages(SERVER in facts.stamped)), broken)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        config, facts = record.config, situation.facts[record.controller]
        findings = []
        if config.is_monitored:
            before = situation.record.config.notify
            self._wanted = config.notify, endpoints.resolve(config.notify, before, self._stored, ctx.spec.access)
            if PROGRAMS not in facts.stamped and (free := facts.free_mb["/var/lib"]) < LEAST_FREE_MB:
                cause = f"too little disk for metrics: /var/lib has {free} MB free and needs {LEAST_FREE_MB}"
                findings.append(Finding("disk-full", (record.controller,), cause, "Free some space there."))
        elif config.notify.channels:
            cause = "monitoring is turned off, so no alert is sent to what `notify` names"
            findings.append(Finding("alerts-off", (), cause, "Remove `monitoring.enabled`.", severity="warning"))
        return record, findings

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        is_on, is_controller = record.config.is_monitored, host == record.controller
        seen = situation.seen.get(self.name, {}).get(host) or Seen(False, ())
        if is_on:
            yield Port(ours.EXPORTER_PORT)
            yield _programs_task(host, is_controller, seen)
            yield _exporter_task(record, host, seen)
        if is_on and is_controller:
            yield Port(ours.PROMETHEUS_PORT)
            yield self._server_task(record, situation, seen)
        for role in (PROGRAMS, EXPORTER, SERVER):
            if role in situation.facts[host].stamped and not (is_on and (is_controller or role != SERVER)):
                yield Task(host, role, _off(role), undoes=True)

    def _server_task(self, record: Record, situation: Situation, seen: Seen) -> Task:
        config = record.config
        # Going back after a failure, the settings are the earlier ones, whose addresses may not be at hand.
        urls = self._wanted[1] if self._wanted and self._wanted[0] == config.notify else self._stored
        urls = {name: url for name, url in urls.items() if name in config.notify.endpoints}
        secrets = files.controller_secrets(record, urls)
        variables = {
            "listen": f"{record.hosts[record.controller].address}:{ours.PROMETHEUS_PORT}",
            "alertmanager_listen": f"127.0.0.1:{ours.ALERTMANAGER_PORT}",
            "keep_days": config.monitoring.keep_days,
            "max_gb": config.monitoring.max_gb,
            "rules": files.rules(record),
            "targets": files.targets(record),
        }
        public = (f"{ours.FOLDER}/rules.yml", f"{ours.FOLDER}/targets.json", f"{_MODULES}/notifier.py")
        return _service_task(record.controller, SERVER, variables, secrets, public, seen)

    @at("switching")
    def note_changes(self, ctx: Change) -> None:
        self._changing = {todo.task.host for role in _UNITS for todo in ctx.todos(role)}

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterator[TestResult]:
        if not verifier.record.config.is_monitored:
            return
        controller = verifier.controller
        asked = sorted({*names, *self._changing, controller.name} & set(verifier.present))

        def result(claim: str, host: str, failure: str) -> TestResult:
            # A fault of monitoring must not undo a change to something else.
            excused = verifier.ends_change and host not in self._changing
            return TestResult(claim, (host,), ("not tested" if excused else "failed") if failure else "passed", failure)

        failures: dict[str, str] = {}

        def works() -> bool:
            failures.clear()
            try:
                failures.update(ask(controller, "unscraped", *asked))
                if errors := ask(controller, "rule_errors"):
                    failures[""] = errors[0]
            except NoAnswer as error:
                failures[""] = error.cause.removeprefix(f"{controller.name}: ")
            return not failures

        # Services that have just been started need a moment.
        poll(works, 60 if self._changing else 0)
        yield result("Prometheus has its rules, and Alertmanager answers", controller.name, failures.get("", ""))
        yield from (result("the controller reads its metrics", host, failures.get(host, "")) for host in asked)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        seen: Mapping[str, Seen] = situation.seen.get(self.name, {})
        name = situation.controller
        if not situation.record.config.is_monitored or name not in seen:
            return
        for host, it in seen.items():
            if it.broken:
                yield Finding("monitoring-down", (host,), f"{', '.join(it.broken)} does not work", INSTALL)
        working = [host for host, it in seen.items() if not it.broken]
        try:
            unscraped = ask(ctx.pool[name], "unscraped", *working)
            undelivered = {} if ours.NOTIFIER in seen[name].broken else ask(ctx.pool[name], "undelivered")
        except NoAnswer:
            return  # The plan finds the file that is missing.
        for host, why in unscraped.items():
            remedy = f"Admit the controller to TCP {ours.EXPORTER_PORT} there. {INSTALL}"
            yield Finding("metrics-unread", (host,), "the controller cannot read its metrics", remedy, (why,))
        for channel, why in undelivered.items():
            remedy = "Correct `notify` in labslurm.yml, or the far end. Then run `labslurm alerts --test`."
            yield Finding("alerts-undelivered", (name,), f"its last message by {channel} failed", remedy, (why,))

    @at("finished")
    def say_how_to_test(self, ctx: Change) -> None:
        config = ctx.record.config
        before = ctx.contact.record.config
        if config.is_monitored and config.notify.channels and not (before.is_monitored and before.notify.channels):
            ctx.report.note("Alerts are on. `labslurm alerts --test` sends one through each channel.")

    def data(self, record: Record, is_controller: bool) -> Iterable[DataSet]:
        return [DataSet("the metrics", ours.METRICS)]

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        yield Leftovers(folders=(str(GAUGES),))


def _programs_task(host: str, is_controller: bool, seen: Seen) -> Task:
    packages = _packages(is_controller)
    return Task(
        host,
        PROGRAMS,
        {f"{PROGRAMS}_packages": packages, f"{PROGRAMS}_root": ROOT},
        watched=(f"{ROOT}/unpacked",),
        fault=f"apt offers another version of {' or '.join(packages)}" if seen.has_old_programs else None,
        stage="prepare",
    )


def _exporter_task(record: Record, host: str, seen: Seen) -> Task:
    is_controller = host == record.controller
    variables = {
        "address": record.hosts[host].address,
        "port": ours.EXPORTER_PORT,
        "is_controller": is_controller,
        "ignored_types": files.ignored_file_systems(is_controller),
    }
    public = (ours.HOST, f"{_MODULES}/host_metrics.py", f"{_MODULES}/monitoring_client.py")
    return _service_task(host, EXPORTER, variables, files.host_secrets(record), public, seen)


def _service_task(
    host: str, role: str, variables: Mapping[str, object], secrets: Mapping[str, str], public: Iterable[str], seen: Seen
) -> Task:
    """`secrets` are files by name, and `public` the role's other files."""
    units = _UNITS[role]
    broken = [unit for unit in units if unit in seen.broken]
    return Task(
        host,
        role,
        {f"{role}_{key}": value for key, value in {"root": ROOT, **variables}.items()},
        unstamped={f"{role}_broken": broken},
        watched=(
            *public,
            f"{ROOT}/unpacked",
            *(f"{ours.FOLDER}/{name}" for name in secrets),
            *(f"/etc/systemd/system/{unit}.service" for unit in units),
        ),
        enables=units,
        fault=f"{', '.join(broken)} does not work" if broken else None,
        # They hold passwords of 128 random bits, so the digest gives nothing away.
        depends_on=(hashlib.sha256(json.dumps(secrets).encode()).hexdigest(),),
        secrets=lambda _: {f"{role}_secrets": dict(secrets)},
    )
