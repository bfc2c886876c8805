"""What `restore` adds to a change: the backup's files, and a slurmctld that starts only when it can do no harm."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import IO, ClassVar

from labslurm.catalog import paths
from labslurm.cluster import backup
from labslurm.cluster.record import Record, Restore
from labslurm.engine.backup_files import LONGEST_SECONDS, Backup
from labslurm.engine.change import Change, Validated
from labslurm.engine.restoring import Restoring, Store
from labslurm.errors import LabslurmError
from labslurm.phases.restore_jobs import jobs_on
from labslurm.plan import recovery
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session
from labslurm.transport.transfer import upload

# While it exists, neither a reboot nor a person starts slurmctld.
GUARD = "/etc/systemd/system/slurmctld.service.d/labslurm-restoring.conf"
_GUARD_TEXT = f"# `labslurm restore` has not finished. Run it again.\n[Unit]\nConditionPathExists=!{GUARD}\n"
_INCOMING = f"{paths.RESTORING}/incoming.tar"
_STATE_FILES = ("hash.*", "*_state", "*_state.old", "*_usage", "dbd.messages")
_SET_ASIDE = """
from=$0 to=$1 && shift && [ -d "$from" ] || exit 0
for name; do
  find "$from/" -mindepth 1 -maxdepth 1 -name "$name" -exec mkdir -p "$to" ';' -print -exec mv -t "$to" {} + || exit
done
"""


@dataclass(frozen=True)
class NodeView:
    jobs: Mapping[int, str | None]
    files: Mapping[str, str]


@dataclass(frozen=True)
class Source:
    """A checked backup, and either its path on the controller or a way to read it again."""

    backup: Backup
    place: str | Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(kw_only=True)
class Recovery(Change):
    replaces_config: ClassVar[bool] = True

    restoring: Restoring
    source: Source
    munge_key: bytes = field(repr=False)
    displaced_record: bytes | None = None
    kill_jobs: bool = False
    stores: Sequence[Store] = ()
    views: Mapping[str, NodeView] = field(default_factory=dict)

    def validate(self, situation: Situation, record: Record) -> Validated:
        """The wanted record is saved once slurmctld is up, and until then the one on disk says "unfinished"."""
        self.views = self.pool.each(self.nodes_to_ask(situation), partial(_view, situation.record))
        return record.but(restore=Restore(backup_id=self.restoring.backup.id, finished=True)), ()

    def nodes_to_ask(self, situation: Situation) -> list[str]:
        return [name for name in situation.facts if situation.hosts[name].is_compute]

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if host == record.controller:
            yield Task(host, "restore", fault="puts back the queue and the other data of the backup", stage="own")
        if situation.slurm is None and (view := self.views.get(host)) and view.jobs:
            jobs = recovery.in_the_way({host: view.jobs}, self.survivors(record, situation))
            verb = "KILLS" if self.kill_jobs else "waits for"
            for job in jobs:
                yield Task(host, "restore", fault=f"{verb} {job}, which slurmctld could not take up", stage="own")

    def place_config(self, record: Record) -> None:
        self._copy(backup.CONFIG, record.layout.config_dir)

    def upset(self, record: Record, situation: Situation) -> set[str]:
        return {
            name
            for name, view in self.views.items()
            if recovery.upsets_jobs(view.files, record.files, name)
            or any(not path.startswith(f"{record.prefix}/") for path in situation.facts[name].slurm_programs)
        }

    def survivors(self, record: Record, situation: Situation, drains: Collection[str] = ()) -> set[int]:
        present = {name: view.jobs for name, view in self.views.items()}
        upset = self.upset(record, situation).union(drains)
        return recovery.survivors(self.restoring.backup.manifest, present, upset, time.time())

    def unpack(self, record: Record) -> None:
        controller, restoring = self.restoring.controller, self.restoring
        controller.check_output("install", "-d", str(PurePosixPath(GUARD).parent))
        controller.write(GUARD, _GUARD_TEXT.encode())
        controller.check_output("chmod", "644", GUARD)
        controller.check_output("systemctl", "daemon-reload")
        controller.check_output("install", "-d", "-m", "0700", paths.BACKUPS, paths.RESTORING)
        aside = f"{paths.BACKUPS}/before-restore-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        if self.displaced_record:
            controller.write(f"{aside}/{backup.RECORD}", self.displaced_record)
        path, moved = self._bring(), False
        # A cluster that was adopted may keep its state or its settings in a folder such as /var/spool.
        state = Store(record.layout.state_dir, ("slurmctld",), (*self._names_in(backup.STATE), *_STATE_FILES))
        config = Store(record.layout.config_dir, (), self._names_in(backup.CONFIG))
        for store in (state, *self.stores, *([config] if self.replaces_config else ())):
            for unit in store.units:
                if controller.run("systemctl", "cat", unit).ok:
                    controller.check_output("systemctl", "stop", unit, timeout=600)
            setting_aside = ("sh", "-c", _SET_ASIDE, store.folder, aside + store.folder, *store.names)
            moved |= bool(controller.check_output(*setting_aside, timeout=LONGEST_SECONDS))
        if moved:
            self.report.note(f"What {controller.name} had until now is kept in {aside}.")
        request = {"action": "unpack", "path": path, "folder": restoring.folder, "id": restoring.backup.id}
        if failure := run_script(controller, "backup_tar", request, LONGEST_SECONDS).get("error"):
            cause = f"{controller.name}: the backup cannot be unpacked: {failure}"
            raise LabslurmError(cause, "Fix that, then run this again.")
        controller.check_output("sync", "--file-system", restoring.folder, timeout=600)

    def _bring(self) -> str:
        """Return the archive's path on the controller."""
        if isinstance(self.source.place, str):
            return self.source.place
        self.controller.on_disconnect("incoming", ["rm", "-f", _INCOMING])
        with self.source.place() as stream:
            upload(self.controller, stream, _INCOMING)
        return _INCOMING

    def _names_in(self, member: str) -> tuple[str, ...]:
        return tuple({name.split("/")[1] for name in self.restoring.backup.names if name.startswith(f"{member}/")})

    def place(self, record: Record) -> None:
        controller, restoring, ids = self.restoring.controller, self.restoring, record.ids["slurm"]
        controller.write(paths.MASTER_MUNGE_KEY, self.munge_key)
        self._copy(backup.BUILDS, paths.ARCHIVES)
        self.place_config(record)
        if restoring.waits(backup.STATE):
            controller.check_output("chown", "-R", f"{ids.uid}:{ids.gid}", restoring.path(backup.STATE), timeout=600)
            controller.check_output("chmod", "-R", "go=", restoring.path(backup.STATE), timeout=600)
            self._copy(backup.STATE, record.layout.state_dir)

    def _copy(self, name: str, folder: str) -> None:
        controller, restoring = self.restoring.controller, self.restoring
        if restoring.waits(name):
            controller.check_output("mkdir", "-p", folder)
            copy = ("-mindepth", "1", "-maxdepth", "1", "-exec", "cp", "--archive", "-t", folder, "{}", "+")
            controller.check_output("find", restoring.path(name), *copy, timeout=LONGEST_SECONDS)
            restoring.done(name, folder)


def _view(record: Record, session: Session) -> NodeView:
    texts = {name: session.read(f"{record.layout.config_dir}/{name}") or b"" for name in record.files}
    return NodeView(jobs_on(session), {name: text.decode(errors="replace") for name, text in texts.items()})
