"""Why a daemon does not start, or does not answer."""

import re
import shlex
from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.facts.vitals import Vitals

# What a daemon said as it died, the finding's id, the cause, the remedy, and whether `install` fixes it.
_DEATHS = (
    (
        "CLUSTER (NAME|ID) MISMATCH",
        "cluster-name-mismatch",
        "its saved state belongs to a cluster of another name or id",
        "Put the old ClusterName back. If the change is meant, run `rm {state}/clustername`, which keeps the queue.",
        False,
    ),
    (
        "incompatible version|Incomplete .* (state|data) |start with '-i'",
        "state-unreadable",
        "its saved state is damaged, or was written by another Slurm version",
        "Keep a copy: `cp -a {state} {state}.kept`. Then go back to the version that wrote it, or put the file that "
        "ends in .old in the damaged one's place. Starting slurmctld with -i would discard the queue.",
        False,
    ),
    (
        "Address already in use",
        "port-taken",
        "another program holds its port",
        "Find that program with `ss -ltnp`, and stop it.",
        False,
    ),
    (
        r"(?i)spank|plugstack|Incompatible Slurm plugin",
        "plugin-stale",
        "a plugin is missing, or was built for another Slurm",
        "Rebuild it for this Slurm, or take it out of plugstack.conf or the plugin folder.",
        False,
    ),
    (
        r"cgroup/v[12]|cgroup context|cgroup namespace|cgroup plugin",
        "cgroup-unusable",
        "it cannot use this host's cgroups",
        "cgroup v2 needs Slurm 22.05 or later, built with libdbus-1-dev, and a running dbus.",
        False,
    ),
    (
        "(?i)fatal: .*(autodetect nvml|find that lib)",  # From 22.05 on, the same words are only a remark.
        "nvml-missing",
        "gres.conf asks for AutoDetect=nvml, but this Slurm was built without NVML",
        "List the cards in gres.conf with File=, or rebuild Slurm with NVML's headers.",
        True,
    ),
    (
        "can't stat gres.conf file|Waiting for gres.conf file",
        "gpu-device-missing",
        "a device file in gres.conf does not exist",
        "Run `nvidia-smi` as root, which creates the files, and have that run before slurmd at boot.",
        False,
    ),
    (
        "Unable to determine this slurmd's NodeName|not a valid controller|not valid controller",
        "name-not-in-config",
        "slurm.conf does not know this host by its present name",
        "Give the host its old name back, or correct NodeName or SlurmctldHost in slurm.conf.",
        True,
    ),
    (
        "error while loading shared libraries|Failed to locate executable|status=203/EXEC",
        "program-broken",
        "its program or one of its libraries is missing",
        "Install it again.",
        True,
    ),
    (
        "Permission denied|Incorrect permissions|Unable to open logfile|failed to create file",
        "daemon-permissions",
        "it may not use one of its own files or folders",
        "Give what its last words name back to the account that it runs as, with chown.",
        False,
    ),
)


def check_daemons(name: str, host: Vitals, install: str | None) -> Iterator[Finding]:
    """`install` is the remedy where the cluster is labslurm's."""
    for daemon, state in host.daemons.items():
        if not state.running:
            yield _why_down(name, daemon, host, install)
    if "slurmd" in host.daemons and host.daemons["slurmd"].running and not host.slurmd_answer.ok:
        yield _silent(name, "slurmd", host.slurmd_answer.last_lines(2), install)
    if host.ping.ok or host.ping.code == 127:
        return
    said = (*host.ping.stderr.splitlines()[:1], *host.ping.stdout.splitlines()[:1])
    if "slurmctld" not in host.daemons:
        cause = "Slurm's commands there get no answer from slurmctld"
        yield Finding("controller-unanswered", (name,), cause, "See `labslurm logs NAME`, and the controller's.", said)
    elif host.daemons["slurmctld"].running:
        yield _silent(name, "slurmctld", said, install)


def _silent(name: str, daemon: str, evidence: tuple[str, ...], install: str | None) -> Finding:
    restart = install or f"Run `systemctl restart {daemon}` there."
    remedy = f"{restart} Running jobs survive that. If it happens again, look for a hung disk or mount."
    return Finding(f"{daemon}-silent", (name,), f"{daemon} runs but does not answer", remedy, evidence)


def _why_down(name: str, daemon: str, host: Vitals, install: str | None) -> Finding:
    state, start = host.daemons[daemon], install or f"Run `systemctl restart {daemon}` there."
    if state.masked:
        remedy = f"Run `systemctl unmask {daemon}` there. {start}"
        return Finding("daemon-masked", (name,), f"{daemon} is masked, so nothing can start it", remedy)
    if not state.exists:
        return Finding(f"{daemon}-down", (name,), f"it has no {daemon} service", install or f"Install {daemon} there.")
    for pattern, id, cause, remedy, ours in _DEATHS:
        if words := tuple(line for line in state.last_words if re.search(pattern, line)):
            saved = shlex.quote((host.setting("StateSaveLocation") or "/var/spool").rstrip("/"))
            steps = start if ours and install else f"{remedy.format(state=saved)} {start}"
            return Finding(id, (name,), f"{daemon} does not start: {cause}", steps, words[-2:])
    remedy = install or f"Run `systemctl restart {daemon}` there, and see `journalctl -u {daemon}` if it fails."
    return Finding(f"{daemon}-down", (name,), f"{daemon} is not running", remedy, state.last_words[-3:])


DEATH_IDS = ("daemon-masked", *(row[1] for row in _DEATHS))
