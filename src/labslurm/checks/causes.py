"""One cause gives one finding: which findings are mere symptoms of which."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from labslurm.checks.daemons import DEATH_IDS
from labslurm.checks.finding import Finding, merged
from labslurm.hostlist import expand

_CUT_OFF = ("slurm*-silent", "controller-unanswered", "node-not-responding")
_DOWN = ("slurmd-down", "slurmctld-down", "config-stale", *_CUT_OFF)
_NO_MUNGE = ("drifted-munge", "accounting-down", *_DOWN)
_MUNGE = ("munge-down", "munge-unusable", *_NO_MUNGE)
_HARDWARE = ("node-unhealthy", "node-held", "node-gres", "node-low-*", "node-down", "gpu-device-missing", *_DOWN)
_CONFIG = ("drifted-slurm-config", "config-edited", "config-differs", "no-*", "gpu-unconfined", *_DOWN)
_DRIFT = ("drifted-slurmd", "drifted-slurmctld")
# For each cause, the findings that it explains on the same host.
_EXPLAINS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("unreachable", "host-key", "login"), ("node-not-responding", "node-held")),
    **dict.fromkeys(DEATH_IDS, _DOWN),
    **dict.fromkeys(("gpu-unreadable", "gpu-missing", "gpu-changed", "topology-changed"), _HARDWARE),
    **dict.fromkeys(("disk-full", "disk-read-only"), ("node-unhealthy", "node-job-failure", *_DRIFT, *_MUNGE)),
    **dict.fromkeys(("munge-key-missing", "munge-permissions"), (*_MUNGE, "daemon-permissions")),
    **dict.fromkeys(("munge-down", "munge-unusable", "munge-key", "munge-time"), _NO_MUNGE),
    **dict.fromkeys(
        ("config-missing", "config-invalid"), (*_CONFIG, "topology-*", "name-not-in-config", "accounting-down")
    ),
    **dict.fromkeys(("config-edited", "config-differs"), (*_DOWN, "drifted-slurm-config", "name-not-in-config")),
    **dict.fromkeys(("name-loopback", "name-wrong", "name-unresolved"), ("drifted-hosts-file", *_CUT_OFF)),
    **dict.fromkeys(("slurmd-down", "slurmctld-down"), ("config-stale", "gpu-no-uvm", *_CUT_OFF)),
    **dict.fromkeys(("slurmd-silent", "slurmctld-silent"), ("node-not-responding", "port-blocked")),
    **dict.fromkeys(("munge-refuses", "config-not-in-use", "controller-unanswered"), ("node-not-responding",)),
    **dict.fromkeys(("id-differs", "id-taken"), ("drifted-*", "munge-*", "daemon-permissions", *_DOWN)),
    **dict.fromkeys(("not-mounted", "server-silent"), ("node-unhealthy", "directory-home-owner", *_DOWN)),
    **dict.fromkeys(_DRIFT, ("config-stale", "daemon-permissions")),
    "address-changed": ("port-blocked", "job-ports-blocked", "accounting-down", "name-*", "drifted-*", *_CUT_OFF),
    "clock-skew": ("munge-time", *_CUT_OFF),
    "daemon-masked": (*_DOWN, *_DRIFT, "drifted-munge"),
    "drifted-firewall": ("port-blocked", "job-ports-blocked"),
    "drifted-slurm-config": ("config-stale",),
    "foreign-slurm": ("version-differs", "drifted-slurm-install"),
    **dict.fromkeys(("gpu-unhealthy", "gpu-no-fabric-manager", "gpu-no-uvm"), ("node-unhealthy",)),
    "gpu-outside-slurm": ("node-held",),
    "node-drained": ("unreachable", "slurmd-down"),
    "port-blocked": ("job-ports-blocked", "controller-unanswered", "node-not-responding"),
    "slurm-missing": ("drifted-slurm-install", "program-broken", "config-missing", "accounting-down", *_DOWN),
    "spool-lost": ("drifted-slurmd", "node-held", "node-unhealthy", *_DOWN),
    "state-lost": ("drifted-slurmctld", "daemon-permissions", *_DOWN),
    "upgrade-unfinished": ("version-differs", "drifted-*", "accounting-down", "config-*", "node-held", *_DOWN),
    "version-differs": ("drifted-slurm-install", *_CUT_OFF),
}
# What cuts the controller off explains these on every host.
_EVERYWHERE = ("controller-unanswered", "node-not-responding")


def root_causes(findings: Iterable[Finding], controller: str) -> list[Finding]:
    """Faults first. NAME in a remedy becomes the finding's hosts."""
    findings = merged(findings)
    explained: dict[str, set[str]] = {}
    everywhere: set[str] = set()
    for cause in findings:
        patterns = _EXPLAINS.get(cause.id, ())
        symptoms = {other.id for other in findings for pattern in patterns if fnmatchcase(other.id, pattern)}
        symptoms.discard(cause.id)
        if cause.severity == "warning" and cause.id not in ("node-drained", "gpu-outside-slurm"):
            continue
        for host in cause.hosts:
            # A controller that a person drained as a node is still needed.
            if not (host == controller and cause.id == "node-drained"):
                explained.setdefault(host, set()).update(symptoms)
        as_a_node = cause.id.startswith(("slurmd-", "gpu-", "topology-"))
        if controller in cause.hosts and not as_a_node and "node-not-responding" in patterns:
            everywhere.update(set(_EVERYWHERE) - {cause.id})
    kept = []
    for finding in findings:
        hosts = tuple(host for host in finding.hosts if finding.id not in explained.get(host, ()))
        if (hosts or not finding.hosts) and finding.id not in everywhere:
            kept.append(replace(finding, hosts=hosts).naming_hosts())
    return sorted(kept, key=lambda finding: (finding.severity != "fault", finding.id, finding.hosts))


def split_silenced(findings: Iterable[Finding], silences: Collection[str]) -> tuple[list[Finding], list[Finding]]:
    """The findings to report, and those that doctor.silence names."""
    heard, silenced = [], []
    for finding in findings:
        lists = [entry.partition("@")[2] for entry in silences if entry.partition("@")[0] == finding.id]
        named = {host.lower() for hosts in lists for host in expand(hosts)}
        quiet = tuple(host for host in finding.hosts if "" in lists or host.lower() in named)
        loud = tuple(host for host in finding.hosts if host not in quiet)
        if quiet or "" in lists:
            silenced.append(replace(finding, hosts=quiet))
        if loud or not (finding.hosts or "" in lists):
            heard.append(replace(finding, hosts=loud))
    return heard, silenced
