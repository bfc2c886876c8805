"""The CPU time and memory of each job on this node, from the cgroups that Slurm has made for it."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

CGROUPS, PROC = Path("/sys/fs/cgroup"), Path("/proc")


def read_jobs() -> dict[str, tuple[float, int]]:
    """By raw job id: its CPU seconds so far, and the most memory that it is known to have needed, in MiB."""
    return dict(_under_v2() if (CGROUPS / "cgroup.controllers").exists() else _under_v1())


def _under_v2() -> Iterator[tuple[str, tuple[float, int]]]:
    # Not under user.slice, where users can make cgroups of any name.
    slices = [it for it in _within(CGROUPS, "*.slice") if it.name != "user.slice"]
    for folder in (job for it in slices for job in _within(it, "*slurmstepd.scope/*/cpu.stat")):
        if job := _job_of(folder.parent):
            memory = _counters(folder.with_name("memory.stat"))
            needed = _needed(memory, "anon", "shmem", "file", _number(folder.with_name("memory.peak")))
            yield job, (_counters(folder).get("usage_usec", 0) / 1e6, needed)


def _job_of(folder: Path) -> str | None:
    """From Slurm 26.05 the name does not tell, but the title of its slurmstepd does."""
    if named := re.fullmatch(r"job_(\d+)", folder.name):
        return named[1]
    for listing in _within(folder, "step_*/slurm/cgroup.procs"):
        for pid in _text(listing).split():
            if titled := re.match(r"slurmstepd: \[(\d+)\.", _text(PROC / pid / "cmdline")):
                return titled[1]
    return None


def _under_v1() -> Iterator[tuple[str, tuple[float, int]]]:
    tracked = CGROUPS / "freezer"
    for folder in _within(tracked, "slurm*/uid_*/job_*"):
        memory, cpu = (CGROUPS / controller / folder.relative_to(tracked) for controller in ("memory", "cpuacct"))
        peak = _number(memory / "memory.max_usage_in_bytes")
        needed = _needed(_counters(memory / "memory.stat"), "total_rss", "total_shmem", "total_cache", peak)
        # Slurm uses cpuacct only where it gathers figures itself.
        seconds = _number(cpu / "cpuacct.usage") / 1e9 or _seconds_of_processes(folder)
        yield folder.name.removeprefix("job_"), (seconds, needed)


def _needed(memory: dict[str, int], private: str, shared: str, files: str, peak: int) -> int:
    """Cached files do not count, since the kernel gives them up. Its peak catches what came between two samples."""
    cached = memory.get(files, 0) - memory.get(shared, 0)
    return max(memory.get(private, 0) + memory.get(shared, 0), peak - cached) // 2**20


def _seconds_of_processes(job: Path) -> float:
    pids = {pid for listing in _within(job, "step_*/cgroup.procs") for pid in _text(listing).split()}
    # Each one's user and system time, and those of the children that it has waited for.
    ticks = (int(it) for pid in pids for it in _text(PROC / pid / "stat").rpartition(")")[2].split()[11:15])
    return sum(ticks) / os.sysconf("SC_CLK_TCK")


def _within(folder: Path, pattern: str) -> list[Path]:
    with contextlib.suppress(OSError):  # Jobs come and go.
        return list(folder.glob(pattern))
    return []


def _text(path: Path) -> str:
    try:
        return path.read_bytes().decode(errors="replace")
    except OSError:
        return ""


def _number(path: Path) -> int:
    return int(_text(path) or 0)


def _counters(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"(?m)^(\w+) (\d+)$", _text(path))}
