"""How log forwarding joins a run."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from labslurm.catalog import logs
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.operations.part import Part
from labslurm.operations.run import Run
from labslurm.plan.leftovers import Kept, Leftovers
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote.roles import Work
from labslurm.remote.session import Session

ROLE, SERVICE = "log_forwarding", "labslurm-logs"
_OFF = {f"{ROLE}_side": "none"}
# Debian lets a host have one syslog daemon, so apt would remove any of these to install rsyslog.
_OTHER_SYSLOGS = frozenset(("syslog-ng-core", "busybox-syslogd", "inetutils-syslogd", "socklog-run"))


class LogsPart(Part):
    name = "logs"

    def packages(self, record: Record, situation: Situation, host: str) -> Iterable[str]:
        return ["rsyslog"] if _takes_part(record, situation, host) else []

    def ports(self, record: Record, host: str) -> Iterable[str]:
        return [f"{logs.PORT}/tcp"] if record.config.logs.forward and host == record.controller else []

    def steps(self, record: Record, situation: Situation, host: str) -> Iterable[Step]:
        if _takes_part(record, situation, host):
            given = _receiver(record) if host == record.controller else _sender(record)
            variables = {f"{ROLE}_{key}": value for key, value in {"port": logs.PORT, **given}.items()}
            watched = (f"/etc/{SERVICE}.conf", f"/etc/systemd/system/{SERVICE}.service")
            yield Step(host, ROLE, variables, watched=watched, enables=(SERVICE,), service=SERVICE)
        elif ROLE in situation.facts[host].stamped:
            yield Step(host, ROLE, _OFF, undoes=True)

    def diagnose(self, run: Run, situation: Situation) -> Iterable[Finding]:
        for name, facts in situation.facts.items():
            if situation.record.config.logs.forward and (others := facts.packages & _OTHER_SYSLOGS):
                whose = "no host's logs are" if name == situation.controller else "its logs are not"
                yield Finding(
                    "logs-not-forwarded",
                    (name,),
                    f"{whose} kept on the controller, because rsyslog would displace {min(others)} here",
                    "Replace that with rsyslog and run `labslurm install`, or set logs.forward to false.",
                    severity="warning",
                )

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        return {host: {ROLE: _OFF} for host, roles in stamped.items() if ROLE in roles}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterable[Leftovers]:
        return [Leftovers((f"/etc/tmpfiles.d/{SERVICE}.conf", f"/var/lib/{SERVICE}"))]

    def kept(self, record: Record, is_controller: bool) -> Iterable[Kept]:
        return [Kept("the hosts' forwarded logs", logs.STORE)]


def _takes_part(record: Record, situation: Situation, host: str) -> bool:
    ends = [situation.facts[name] for name in (host, record.controller) if name in situation.facts]
    return record.config.logs.forward and not any(facts.packages & _OTHER_SYSLOGS for facts in ends)


def _receiver(record: Record) -> dict[str, Any]:
    return {
        "side": "receiver",
        "senders": {name: host.address for name, host in record.hosts.items() if not host.is_controller},
        "store": logs.STORE,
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
