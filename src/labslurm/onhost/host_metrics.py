"""The service that keeps the gauges which the node exporter cannot read for itself. Written by labslurm."""

from __future__ import annotations

import contextlib
import os
import re
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from . import check_gpus, check_health, directory_metrics, monitoring_settings, slurm_metrics, textfile
from .metrics_room import Room
from .textfile import Gauge

DAEMONS = (
    *("munge", "slurmctld", "slurmd", "slurmdbd", "slurmdbd-mariadb"),
    *("labslurm-slapd", "labslurm-sampler", "labslurm-collector", "labslurm-mail", "labslurm-hub", "labslurm-nginx"),
)
STAMPS = Path("/var/lib/labslurm/stamps")
SHARED_MOUNTS = Path("/etc/slurm/shared-folders.json")
LOCK = Path("/run/labslurm.lock")
BACKUP_MARKS = [Path("/var/lib/labslurm-backup", name) for name in ("since", "succeeded")]


def parse_daemons(shown: str) -> Iterator[Gauge]:
    for block in shown.split("\n\n"):
        unit = dict(re.findall(r"^(\w+)=(.*)$", block, re.MULTILINE))
        if unit.get("UnitFileState") == "enabled":
            yield Gauge("daemon_up", unit["ActiveState"] in ("active", "reloading"), {"daemon": Path(unit["Id"]).stem})


def daemons() -> Iterator[Gauge]:
    # Many hosts have an sssd that is enabled and never starts, for want of settings.
    names = [*DAEMONS, *(["sssd"] if (STAMPS / "sssd_client").exists() else [])]
    code, shown = check_gpus.run(["systemctl", "show", "--property=Id,UnitFileState,ActiveState", *names], 30)
    if code != 0:
        raise OSError(f"systemctl failed: {shown}")
    return parse_daemons(shown)


def mounts() -> Iterator[Gauge]:
    shared = monitoring_settings.load(str(SHARED_MOUNTS)) if SHARED_MOUNTS.exists() else ()
    for path in sorted({*check_health.listed("required-mounts"), *shared}):
        yield Gauge("mount_up", not check_health.mount_problem(check_gpus.run, path), {"mountpoint": path})


def runs() -> Iterator[Gauge]:
    """A run touches its lock every few seconds."""
    with contextlib.suppress(FileNotFoundError):
        yield Gauge("run_timestamp_seconds", LOCK.stat().st_mtime)
    if times := [mark.stat().st_mtime for mark in BACKUP_MARKS if mark.exists()]:
        yield Gauge("backup_timestamp_seconds", max(times))


def keep(name: str, seconds: int, collect: Callable[[], Iterable[Gauge]]) -> None:
    """After a failure the file grows old, which raises an alert."""
    while True:
        try:
            textfile.write(f"host-{name}", collect())
        except Exception:
            traceback.print_exc()
        time.sleep(seconds)


def main() -> None:
    os.environ["PATH"] = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    jobs: dict[str, tuple[int, Callable[[], Iterable[Gauge]]]] = {"daemons": (15, daemons), "mounts": (30, mounts)}
    if monitoring_settings.load(monitoring_settings.HOST)["is_controller"]:
        jobs["runs"] = 5, runs
        jobs["nodes"] = 15, slurm_metrics.nodes
        jobs["queue"] = 60, slurm_metrics.queue
        jobs["directory"] = 60, directory_metrics.collect
        jobs["room"] = 30, Room(Path(monitoring_settings.METRICS)).keep
    # A thread each, so that a dead file server or a silent slurmctld holds up nothing else.
    for name, (seconds, collect) in jobs.items():
        threading.Thread(target=keep, args=(name, seconds, collect)).start()


if __name__ == "__main__":
    main()
