"""Forwarding logs to the controller."""

from collections.abc import Iterable, Iterator
from typing import Any

from labslurm.catalog import logs
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.cluster.tokens import token
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Port, Requirement, Task

ROLE, SERVICE = "log_forwarding", "labslurm-logs"
_RECEIVER = "/usr/local/libexec/labslurm/keep-logs"
_OFF = {f"{ROLE}_side": "none"}
# Debian lets a host have one syslog daemon, so apt would remove any of these to install rsyslog.
_OTHER_SYSLOGS = frozenset(("syslog-ng-core", "busybox-syslogd", "inetutils-syslogd", "socklog-run"))


class LogsFeature(Feature):
    name = "logs"
    roles = (Role(ROLE, off=_OFF, runs_alike=True),)

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        displaces = host != record.controller and situation.facts[host].packages & _OTHER_SYSLOGS
        if record.config.logs.forward and not displaces:
            yield Port(logs.PORT) if host == record.controller else Packages(["rsyslog"])
            given = _receiver(record) if host == record.controller else _sender(record)
            variables = {f"{ROLE}_{key}": value for key, value in {"port": logs.PORT, **given}.items()}
            watched: tuple[str, ...] = (f"/etc/{SERVICE}.conf", f"/etc/systemd/system/{SERVICE}.service")
            watched += (_RECEIVER,) if host == record.controller else ()
            yield Task(
                host,
                ROLE,
                variables,
                watched=watched,
                enables=(SERVICE,),
                service=SERVICE,
                depends_on=(token(record, "logs"),),
                secrets=lambda _: {f"{ROLE}_token": token(record, "logs")},
            )
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        for name, facts in situation.facts.items():
            sends = situation.record.config.logs.forward and name != situation.controller
            if sends and (others := facts.packages & _OTHER_SYSLOGS):
                yield Finding(
                    "logs-not-forwarded",
                    (name,),
                    f"its logs are not kept on the controller, because rsyslog would displace {min(others)} here",
                    "Replace that with rsyslog and run `labslurm install`, or set logs.forward to false.",
                    severity="warning",
                )

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        yield Leftovers((f"/etc/tmpfiles.d/{SERVICE}.conf", f"/var/lib/{SERVICE}"))

    def data(self, record: Record, is_controller: bool) -> Iterable[DataSet]:
        return [DataSet("the hosts' forwarded logs", logs.STORE)]


def _receiver(record: Record) -> dict[str, Any]:
    return {
        "side": "receiver",
        "senders": {name: host.address for name, host in record.hosts.items() if not host.is_controller},
        "address": record.hosts[record.controller].address,
        "store": logs.STORE,
        "max_mb": record.config.logs.max_mb,
        "keep_days": record.config.logs.keep_days,
    }


def _sender(record: Record) -> dict[str, Any]:
    files = logs.log_files(record.layout.log_dir)
    return {
        "side": "sender",
        "receiver": record.hosts[record.controller].address,
        "files": {source: files[source] for source in ("slurmd", "munge", "sssd")},
        "units": logs.UNITS,
        "tags": logs.TAGS,
    }
