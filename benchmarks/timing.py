"""Timing a command, and a row of results."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(sys.executable).parent


@dataclass(frozen=True)
class Sample:
    seconds: float
    own_cpu: float  # of the command and its children, which leaves out the hosts
    all_cpu: float  # of the whole machine
    megabytes: float  # the peak of the largest process
    output: str


def _machine_cpu():
    user, nice, system, _idle, _waiting, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def measure(program, *arguments, expect="", **variables):
    """Run one of this environment's programs. A run that fails, or does not print `expect`, is no measurement."""
    argv = [SCRIPTS / program, *map(str, arguments)]
    environment = {**os.environ, "COLUMNS": "200", **variables}
    with tempfile.TemporaryFile("w+") as printed:
        cpu, started = _machine_cpu(), time.monotonic()
        process = subprocess.Popen(argv, env=environment, stdin=subprocess.DEVNULL, stdout=printed, stderr=printed)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, cpu = time.monotonic() - started, _machine_cpu() - cpu
        process.returncode = os.waitstatus_to_exitcode(status)
        printed.seek(0)
        output = printed.read()
    if process.returncode != 0 or expect not in output:
        raise SystemExit(f"{output}\n{program} {arguments} gave {process.returncode}; expected 0 and {expect!r}")
    return Sample(seconds, usage.ru_utime + usage.ru_stime, cpu, usage.ru_maxrss / 1024, output)


def median(take, runs):
    """The middle one, by time, of an odd number of samples."""
    return sorted((take() for _ in range(runs)), key=lambda sample: sample.seconds)[runs // 2]


def show(work, sample, baseline=None, unit="pings", target=None):
    line = f"{work:<38}{sample.seconds:7.2f} s  CPU {sample.own_cpu:5.1f} s here, {sample.all_cpu:5.1f} s in all"
    line += f"{sample.megabytes:5.0f} MB"
    print(line + (f"  {ratio(sample.seconds / baseline.seconds, unit, target)}" if baseline else ""), flush=True)


def ratio(value, unit, target):
    verdict = f" (target {target}: {'met' if value <= target else 'MISSED'})" if target else ""
    return f"{value:.2f} {unit}{verdict}"


def show_phases(sample):
    for line in sample.output.splitlines():
        if line.startswith("ok  "):
            print(" ", line.removeprefix("ok"), flush=True)
