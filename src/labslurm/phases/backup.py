"""Writing a backup on the controller."""

import re
import time
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.cluster import backup
from labslurm.cluster.backup import Item, Manifest, RunningJob
from labslurm.cluster.record import Record
from labslurm.engine.backup_files import LONGEST_SECONDS
from labslurm.engine.context import Context
from labslurm.engine.data import data_of
from labslurm.errors import LabslurmError
from labslurm.hostlist import expand
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

# slurmctld saves a change within five seconds, by a clock that counts whole ones.
_SAVE_SECONDS = 6.5
_GATHERED = f"{paths.BACKUPS}/.gathering"
_JOBS = ("env", "SLURM_TIME_FORMAT=%s", "squeue", "-ah", "--Format=JobID:|,State:|,NodeList:|,Requeue:|,EndTime:|")


def take_backup(ctx: Context, record: Record, reason: str) -> str:
    """Return the archive's path on the controller. The caller holds the lock; slurmctld may be up or down.

    The first word of `reason` goes in the file's name.
    """
    controller, tidy = ctx.pool[record.controller], ["rm", "-rf", _GATHERED]
    items = [*_own_items(record), *(item for data in data_of(ctx, record) for item in data.backup(ctx, record))]
    with ctx.report.phase("Backing up") as phase:
        controller.check_output("install", "-d", "-m", "0700", paths.BACKUPS)
        controller.check_output(*tidy, timeout=600)
        controller.on_disconnect("backup", tidy)
        phase.detail("waiting for slurmctld to save its state")
        manifest = _once_saved(controller, record, reason)
        phase.detail("copying")
        _run_script(controller, "gather", folder=_GATHERED, items=[asdict(item) for item in items])
        name = backup.file_name(
            record.config.cluster, time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(manifest.time)), reason
        )
        path = f"{paths.BACKUPS}/{name}"
        controller.write(f"{_GATHERED}/manifest.json", manifest.model_dump_json().encode())
        _run_script(controller, "backup_tar", action="pack", folder=_GATHERED, path=path)
        old = backup.expired(
            controller.check_output("ls", paths.BACKUPS).splitlines(), record.config.cluster, reason, name
        )
        controller.call("remove", paths=[f"{paths.BACKUPS}/{each}" for each in old])
        controller.check_output(*tidy, timeout=600)
        controller.on_disconnect("backup")
    return path


def _own_items(record: Record) -> Iterator[Item]:
    # The state comes before the features' data, so that the database knows every user who has a job in it.
    yield Item(backup.STATE, "state", record.layout.state_dir)
    yield Item(backup.RECORD, "file", paths.RECORD)
    yield Item(backup.MUNGE_KEY, "file", paths.MUNGE_KEY)
    yield Item(backup.CONFIG, "folder", record.layout.config_dir)
    if build := record.build:
        for name in (build.source_sha256, *build.patch_sha256s, build.archive("*")):
            yield Item(backup.BUILDS, "matches", f"{paths.ARCHIVES}/{name}")


def _once_saved(controller: Session, record: Record, reason: str) -> Manifest:
    """Wait until the state on disk has all that slurmctld knows now."""
    began = controller.call("now")
    if not slurm.answers(controller):
        return Manifest(time=int(began), reason=reason)
    next_id = re.search(r"^NEXT_JOB_ID\s*= (\d+)", controller.check_output("scontrol", "show", "config"), re.MULTILINE)
    rows = [line.split("|") for line in controller.check_output(*_JOBS).splitlines()]
    running = [row for row in rows if row[1] in ("RUNNING", "SUSPENDED")]
    listed = controller.call("now")
    # A job that backfill started is not saved for minutes. Setting what a job already has makes slurmctld save.
    any(controller.run("scontrol", "update", f"JobId={row[0]}", f"Requeue={row[3]}").ok for row in running[:5])
    time.sleep(_SAVE_SECONDS)
    saved = controller.run("stat", "--format=%.3Y", f"{record.layout.state_dir}/job_state")
    sure = saved.ok and float(saved.stdout) >= listed - 0.01
    return Manifest(
        time=int(began),
        reason=reason,
        next_job_id=int(next_id[1]) if next_id else 0,
        running={
            int(row[0]): RunningJob(nodes=tuple(expand(row[2])), ends=int(row[4]) if row[4].isdecimal() else None)
            for row in running
            if sure
        },
    )


def _run_script(controller: Session, name: str, **request: Any) -> None:
    if failure := run_script(controller, name, request, LONGEST_SECONDS).get("error"):
        raise LabslurmError(
            f"{controller.name}: no backup was written to {paths.BACKUPS}: {failure}",
            "Fix that, then run this again. `labslurm install` starts a service that is down.",
        )
