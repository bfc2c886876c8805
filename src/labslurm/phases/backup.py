"""Writing a backup on the controller."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.engine.backup_files import LONGEST_SECONDS
from labslurm.engine.context import Context
from labslurm.engine.data import backup_items, data_of
from labslurm.errors import LabslurmError
from labslurm.hostlist import expand
from labslurm.onhost.backup_names import expired, file_name, stamp_of
from labslurm.onhost.backup_queue import manifest_once_saved
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

_GATHERED = f"{paths.BACKUPS}/.gathering"


def take_backup(ctx: Context, record: Record, reason: str) -> str:
    """Return the archive's path on the controller. The caller holds the lock; slurmctld may be up or down.

    The first word of `reason` goes in the file's name.
    """
    controller, tidy = ctx.pool[record.controller], ["rm", "-rf", _GATHERED]
    for data in data_of(ctx, record):
        data.before_backup(ctx, record)
    items = [asdict(item) for item in backup_items(ctx, record)]
    with ctx.report.phase("Backing up") as phase:
        controller.check_output("install", "-d", "-m", "0700", paths.BACKUPS)
        controller.check_output(*tidy, timeout=600)
        controller.on_disconnect("backup", tidy)
        phase.detail("waiting for slurmctld to save its state")
        manifest = manifest_once_saved(_Connected(controller), record.layout.state_dir, reason)
        phase.detail("copying")
        _run_script(controller, "backup_gather", folder=_GATHERED, items=items)
        name = file_name(record.config.cluster, stamp_of(manifest["time"]), reason)
        path = f"{paths.BACKUPS}/{name}"
        controller.write(f"{_GATHERED}/manifest.json", json.dumps(manifest).encode())
        _run_script(controller, "backup_tar", action="pack", folder=_GATHERED, path=path)
        old = expired(controller.check_output("ls", paths.BACKUPS).splitlines(), record.config.cluster, reason, name)
        controller.call("remove", paths=[f"{paths.BACKUPS}/{each}" for each in old])
        controller.check_output(*tidy, timeout=600)
        controller.on_disconnect("backup")
    return path


@dataclass(frozen=True)
class _Connected:
    session: Session

    def now(self) -> float:
        return float(self.session.call("now"))

    def succeeds(self, *argv: str) -> bool:
        return self.session.run(*argv).ok

    def output(self, *argv: str) -> str:
        return self.session.check_output(*argv)

    def expand(self, host_list: str) -> list[str]:
        return list(expand(host_list))

    def modified(self, path: str) -> float:
        said = self.session.run("stat", "--format=%.3Y", path)
        return float(said.stdout) if said.ok else 0


def _run_script(controller: Session, name: str, **request: Any) -> None:
    if failure := run_script(controller, name, request, LONGEST_SECONDS).get("error"):
        raise LabslurmError(
            f"{controller.name}: no backup was written to {paths.BACKUPS}: {failure}",
            "Fix that, then run this again. `labslurm install` starts a service that is down.",
        )
