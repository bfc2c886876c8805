"""What `doctor` reads from a host beyond the probe."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from labslurm.facts.output import Output
from labslurm.hostlist import expand

_FINE = Output(0, "", "")


@dataclass(frozen=True)
class Daemon:
    exists: bool = True
    running: bool = True
    masked: bool = False
    program: str = ""
    config: str | None = None  # The slurm.conf that it was told to read, where it was told.
    last_words: tuple[str, ...] = ()


@dataclass(frozen=True)
class Access:
    owner: str
    mode: int


@dataclass(frozen=True)
class Disk:
    folder: str
    mount: str
    size_mb: int
    free_mb: int
    out_of_inodes: bool = False
    read_only: bool = False


@dataclass(frozen=True)
class Vitals:
    daemons: Mapping[str, Daemon] = field(default_factory=dict)
    # The text of Slurm's files by name, and the path of the slurm.conf among them.
    config: Mapping[str, str] = field(default_factory=dict)
    config_path: str | None = None
    version: Output = _FINE  # sinfo --version
    ping: Output = _FINE  # scontrol ping
    slurmd_answer: Output = _FINE  # scontrol show slurmd
    credential: Output = _FINE  # munge --no-input, as an ordinary user
    munge_access: Mapping[str, Access] = field(default_factory=dict)
    # For each of munge's folders, those from its real place up to the root.
    munge_parents: Mapping[str, Mapping[str, Access]] = field(default_factory=dict)
    disks: tuple[Disk, ...] = ()
    # The addresses that the host finds for names in the cluster.
    resolved: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    apt_config: str = ""

    def setting(self, key: str) -> str | None:
        return conf_value(self.config.get("slurm.conf", ""), key)


@dataclass(frozen=True)
class WaitingJob:
    id: str
    user: str
    reason: str
    exclusive: bool = False


@dataclass(frozen=True)
class StuckJob:
    """It has ended, and its nodes take no other job until it is cleaned up."""

    id: str
    user: str
    nodes: tuple[str, ...]
    seconds: int


SHOW_WAITING = ("squeue", "--all", "--noheader", "--states=PENDING", "--format=%i|%u|%h|%r")
SHOW_COMPLETING = (
    *("sh", "-c"),
    "date +%s && SLURM_TIME_FORMAT=%s squeue --all --noheader --states=COMPLETING '--format=%i|%u|%e|%N'",
)
# By Slurm's defaults, KillWait and UnkillableStepTimeout are both over by then.
STUCK_SECONDS = 90


def parse_stuck(text: str) -> tuple[StuckJob, ...]:
    now, _, listing = text.partition("\n")
    rows = re.findall(r"^([^|\n]+)\|([^|\n]+)\|([0-9]+)\|(\S+)$", listing, re.MULTILINE)
    jobs = (StuckJob(job, user, tuple(expand(nodes)), int(now) - int(end)) for job, user, end, nodes in rows)
    return tuple(job for job in jobs if job.seconds >= STUCK_SECONDS)


def parse_waiting(text: str) -> tuple[WaitingJob, ...]:
    rows = (line.split("|", 3) for line in text.splitlines() if line.count("|") >= 3)
    return tuple(WaitingJob(job, user, reason, sharing == "NO") for job, user, sharing, reason in rows)


def conf_value(text: str, key: str) -> str | None:
    values = re.findall(rf"^[ \t]*{key}[ \t]*=[ \t]*\"?([^\s#\"]+)", text, re.MULTILINE | re.IGNORECASE)
    return values[-1] if values else None


def told_config(cmdline: str, environment: str) -> str | None:
    """From a process's files in /proc."""
    found = re.search(r"\0-[A-Za-z]{0,4}?f\0?(/[^\0]+)", cmdline) or re.search(
        r"(?:^|\0)SLURM_CONF=([^\0]+)", environment
    )
    return found[1] if found else None


def parse_access(text: str) -> dict[str, Access]:
    """From `stat --format='%U %a %n'`."""
    rows = re.findall(r"^(\S+) ([0-7]+) (.+)$", text, re.MULTILINE)
    return {path: Access(owner, int(mode, 8)) for owner, mode, path in rows}


SHOW_PARENTS = """
for folder; do
  path=$(realpath -m "$folder")
  while stat --format="$folder %U %a %n" "$path"; [ "$path" != / ]; do path=$(dirname "$path"); done
done
"""


def parse_parents(text: str) -> dict[str, dict[str, Access]]:
    """From SHOW_PARENTS."""
    parents: dict[str, dict[str, Access]] = {}
    for folder, _, line in (line.partition(" ") for line in text.splitlines()):
        parents.setdefault(folder, {}).update(parse_access(line))
    return parents


def parse_disk(folder: str, df: str, mounts: str) -> Disk | None:
    """From `df -BM --output=size,avail,itotal,iavail,target` and /proc/mounts."""
    found = re.search(r"^ *(\d+)M +(\d+)M +(\S+) +(\S+) +(/.*)$", df, re.MULTILINE)
    if not found:
        return None
    options = re.findall(rf"^\S+ {re.escape(found[5])} \S+ (\S+)", mounts, re.MULTILINE)
    return Disk(
        folder,
        mount=found[5],
        size_mb=int(found[1]),
        free_mb=int(found[2]),
        out_of_inodes=found[4] == "0" and found[3] != "0",
        read_only=bool(options) and "ro" in options[-1].split(","),
    )
