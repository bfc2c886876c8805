"""Whether the hosts have one Slurm, one configuration, the same accounts and room to write."""

import difflib
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeVar

from labslurm.catalog.paths import NO_TIMEOUT_CONF
from labslurm.checks.finding import Finding
from labslurm.checks.hosts import SET_ASIDE
from labslurm.facts.host import HostFacts
from labslurm.facts.text import without_passwords
from labslurm.facts.vitals import Vitals, conf_value

Value = TypeVar("Value")
# As in the health check, a disk is full when it has less free than both of these.
LEAST_MB, LEAST_SHARE = 100, 0.05


def usual(values: Mapping[str, Value], controller: str) -> Value:
    """What most hosts have. The controller breaks a tie."""
    counts = Counter(values[name] for name in sorted(values, key=lambda name: name != controller))
    return counts.most_common(1)[0][0]


def reload_unit(daemon: str) -> str:
    return f"run `systemctl daemon-reload && systemctl restart {daemon}` there"


def check_versions(
    vitals: Mapping[str, Vitals], controller: str, wanted: str | None, install: str | None
) -> Iterator[Finding]:
    versions = {name: host.version.stdout.split()[-1] for name, host in vitals.items() if host.version.stdout.split()}
    for name, host in vitals.items():
        if host.version.code == 127:
            remedy = install or "Install Slurm there, or link its commands into /usr/local/bin."
            cause = "Slurm's commands are missing, or cannot start"
            yield Finding("slurm-missing", (name,), cause, remedy, host.version.last_lines(1))
        elif name in versions and versions[name] != (expected := wanted or usual(versions, controller)):
            cause = f"it has Slurm {versions[name]}, where the cluster has {expected}"
            yield Finding("version-differs", (name,), cause, install or "Install the same version on every host.")


def check_config_in_use(name: str, facts: HostFacts, host: Vitals, install: str | None) -> Iterator[Finding]:
    errors = [line for line in host.ping.stderr.splitlines() if re.search("error|fatal", line)]
    if host.config_path is None and not host.ping.ok and host.version.code != 127:
        remedy = install or "Copy slurm.conf from the controller."
        yield Finding("config-missing", (name,), "it has no slurm.conf", remedy, tuple(errors[:1]))
    elif re.search("Unable to process configuration file|Unable to establish controller machine", host.ping.stderr):
        remedy = install or "Correct the line that is named, on every host."
        yield Finding("config-invalid", (name,), "Slurm cannot read its slurm.conf", remedy, tuple(errors[:2]))
    for daemon, state in host.daemons.items():
        ours = state.config and state.config.endswith(f"/{NO_TIMEOUT_CONF}")
        if state.config and host.config_path and state.config != host.config_path and not ours:
            cause = f"{daemon} reads {state.config}, and not {host.config_path}"
            remedy = f"Remove -f or SLURM_CONF from what `systemctl cat {daemon}` shows, then {reload_unit(daemon)}."
            yield Finding("config-not-in-use", (name,), cause, remedy)
        if daemon != "munge" and state.program.endswith(" (deleted)"):
            cause, remedy = (
                f"{daemon} runs a program that has been replaced",
                f"Run `systemctl restart {daemon}` there.",
            )
            yield Finding("program-replaced", (name,), cause, remedy, (state.program,), "warning")
    # An adoption leaves a link at the old path.
    if len(facts.slurm_confs) > 1 and SET_ASIDE not in facts.stamped:
        cause = "it has more than one slurm.conf, and Slurm reads only one"
        others = [shlex.quote(path) for path in facts.slurm_confs if path != host.config_path]
        remedy = f"Keep only {host.config_path}: `{' && '.join(f'mv {path} {path}.unused' for path in others)}`."
        yield Finding("config-leftover", (name,), cause, remedy, facts.slurm_confs, "warning")


def check_configs_agree(vitals: Mapping[str, Vitals], controller: str) -> Iterator[Finding]:
    """For a cluster without a record to compare with."""
    texts = {name: _settings(host.config["slurm.conf"]) for name, host in vitals.items() if host.config_path}
    for name, lines in texts.items():
        if lines != (common := usual(texts, controller)):
            changes = [line for line in list(difflib.unified_diff(common, lines, n=0))[2:] if line[0] != "@"]
            remedy = "Give every host the same slurm.conf, then restart slurmctld and each slurmd."
            yield Finding("config-differs", (name,), "its slurm.conf differs from the others'", remedy, shown(changes))


def shown(changes: list[str]) -> tuple[str, ...]:
    """A few lines of a diff, as evidence."""
    return tuple(without_passwords(line)[:200] for line in changes[:4])


def _settings(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (" ".join(line.partition("#")[0].split()) for line in text.splitlines())))


def check_known_traps(name: str, host: Vitals) -> Iterator[Finding]:
    """Settings that work, but not as their author hoped. labslurm's own defaults avoid them."""
    conf = "\n".join(_settings(host.config.get("slurm.conf", "")))
    traps = (
        (
            "memory" in (host.setting("SelectTypeParameters") or "").lower() and "defmemper" not in conf.lower(),
            "no-default-memory",
            "a job that names no memory takes all of a node's, so jobs run one at a time",
            "Set DefMemPerCPU in slurm.conf.",
        ),
        (
            bool(conf) and host.setting("ReturnToService") != "2",
            "no-return-to-service",
            "a node stays down after a reboot",
            "Set ReturnToService=2 in slurm.conf.",
        ),
        (
            "slurmd" in host.daemons
            and "gres=gpu" in conf.lower()
            and (conf_value(host.config.get("cgroup.conf", ""), "ConstrainDevices") or "").lower() != "yes",
            "gpu-unconfined",
            "every job can use every GPU",
            "Set ConstrainDevices=yes in cgroup.conf, and TaskPlugin=task/cgroup in slurm.conf.",
        ),
    )
    return (Finding(id, (name,), cause, remedy, severity="warning") for holds, id, cause, remedy in traps if holds)


def check_slurm_uid(facts: Mapping[str, HostFacts], controller: str) -> Iterator[Finding]:
    """For a cluster without a record to compare with."""
    uids = {name: host.accounts.uids["slurm"] for name, host in facts.items() if "slurm" in host.accounts.uids}
    common = usual(uids, controller) if uids else None
    if odd := {name: uid for name, uid in uids.items() if uid != common}:
        yield Finding(
            "id-differs",
            tuple(odd),
            f"slurm has another uid there than the {common} of the other hosts",
            f"When nothing of theirs runs there, run `usermod --uid {common} slurm`, and chown their other files.",
            tuple(f"{name}: {uid}" for name, uid in odd.items())[:4],
        )


def check_space(name: str, host: Vitals) -> Iterator[Finding]:
    for disk in host.disks:
        if disk.read_only:
            cause = f"the disk under {disk.folder} is read-only"
            yield Finding("disk-read-only", (name,), cause, "Look in `dmesg` for disk errors, then mount it again.")
        elif disk.out_of_inodes or disk.free_mb < min(LEAST_MB, disk.size_mb * LEAST_SHARE):
            yield Finding(
                "disk-full",
                (name,),
                f"the disk under {disk.folder} is full",
                f"Free some space; `du -xh --max-depth=2 {disk.mount} | sort -h | tail` shows what takes it.",
                ("it has no inodes left" if disk.out_of_inodes else f"{disk.free_mb} of {disk.size_mb} MB are free",),
            )
