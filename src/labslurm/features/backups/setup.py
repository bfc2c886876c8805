"""The roles of the controller and of the host that keeps its copies."""

import json

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.cluster.tokens import token
from labslurm.features.backups.choice import Chosen, recipients_of
from labslurm.onhost.backup_nightly import SETTINGS, TIMER
from labslurm.plan.tasks import Task

NIGHTLY, COPIES = "nightly_backup", "backup_copies"
OFF = {role: {f"{role}_enabled": False} for role in (NIGHTLY, COPIES)}
# Below 1024, so that no user can listen in its place.
PORT = 306
_PROGRAMS, _UNITS = "/usr/local/libexec/labslurm", "/etc/systemd/system"
PROGRAM = f"{_PROGRAMS}/nightly-backup"
_SOCKET = "labslurm-backup-copies.socket"
_TOKEN = "backup-copies"


def _modules(*names: str) -> tuple[str, ...]:
    return tuple(f"{_PROGRAMS}/onhost/backup_{name}.py" for name in names)


def nightly_task(record: Record, chosen: Chosen) -> Task:
    config, address = record.config.backups, record.hosts[record.controller].address
    keeper = chosen.keeper and {
        "name": chosen.keeper,
        "address": record.hosts[chosen.keeper].address,
        "port": PORT,
        "own_address": address,
    }
    settings = {
        "record": paths.RECORD,
        "lock": paths.LOCK,
        "archives": paths.BACKUPS,
        "keep": config.keep,
        "recipients": recipients_of(record, chosen),
        "folder": config.folder,
        "keeper": keeper,
    }
    modules = _modules("copies", "folder", "gather", "lock", "names", "nightly", "queue", "tar")
    return Task(
        record.controller,
        NIGHTLY,
        {f"{NIGHTLY}_enabled": True, f"{NIGHTLY}_settings": settings},
        watched=(SETTINGS, PROGRAM, f"{_UNITS}/{TIMER}", f"{_UNITS}/labslurm-backup.service", *modules),
        enables=(TIMER,),
        service=TIMER,
        # A change with nothing else to do would not save the record, where the items are.
        depends_on=(token(record, _TOKEN), json.dumps(chosen.items, sort_keys=True)),
        secrets=lambda _: {f"{NIGHTLY}_token": token(record, _TOKEN)},
    )


def copies_task(record: Record, host: str) -> Task:
    given = {
        "enabled": True,
        "address": record.hosts[host].address,
        "port": PORT,
        "cluster": record.config.cluster,
        "controller": record.hosts[record.controller].address,
        "keep": record.config.backups.keep,
    }
    units = (f"{_UNITS}/{_SOCKET}", f"{_UNITS}/labslurm-backup-copies.service")
    return Task(
        host,
        COPIES,
        {f"{COPIES}_{key}": value for key, value in given.items()},
        watched=("/etc/labslurm-backup-copies.json", f"{_PROGRAMS}/keep-backups", *units, *_modules("copies", "names")),
        enables=(_SOCKET,),
        service=_SOCKET,
        depends_on=(token(record, _TOKEN),),
        secrets=lambda _: {f"{COPIES}_token": token(record, _TOKEN)},
    )
