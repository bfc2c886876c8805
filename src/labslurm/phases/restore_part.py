"""What `restore` adds to the one flow: the backup's files, and a slurmctld that starts only when it can do no harm."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import ClassVar

from labslurm.catalog import paths
from labslurm.checks.finding import Finding
from labslurm.cluster import backup
from labslurm.cluster.record import Record, Restore
from labslurm.engine.apply import clear_stamps
from labslurm.engine.backup_files import LONGEST_SECONDS
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.restoring import Restoring, Store
from labslurm.errors import LabslurmError
from labslurm.facts.host import HostFacts
from labslurm.phases.planning import Proposal
from labslurm.phases.restore_jobs import clear_nodes, jobs_on, reconcile_queue
from labslurm.plan import recovery
from labslurm.plan.options import ChangeOptions
from labslurm.plan.restarts import loaded_name
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

# While it exists, neither a reboot nor a person starts slurmctld.
GUARD = "/etc/systemd/system/slurmctld.service.d/labslurm-restoring.conf"
_GUARD_TEXT = f"# `labslurm restore` has not finished. Run it again.\n[Unit]\nConditionPathExists=!{GUARD}\n"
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


@dataclass
class RestoreFeature(Feature):
    """It acts after the other parts, so the directory and the database are back before slurmctld is."""

    name = "restore"
    replaces_config: ClassVar[bool] = True

    restoring: Restoring
    stores: Sequence[Store]
    bring: Callable[[], str]  # puts the archive on the controller, and returns its path there
    munge_key: bytes
    displaced_record: bytes | None = None
    kill_jobs: bool = False

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> NodeView | None:
        if not situation.hosts[session.name].is_compute:
            return None
        record = situation.record
        texts = {name: session.read(f"{record.layout.config_dir}/{name}") or b"" for name in record.files}
        return NodeView(jobs_on(session), {name: text.decode(errors="replace") for name, text in texts.items()})

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        """The wanted record is saved once slurmctld is up, and until then the one on disk says "unfinished"."""
        return record.but(restore=Restore(backup_id=self.restoring.backup.id, finished=True)), ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if host == record.controller:
            yield Task(host, self.name, fault="puts back the queue and the other data of the backup", stage="own")
        if situation.slurm is None and (view := self._views(situation).get(host)) and view.jobs:
            jobs = recovery.in_the_way({host: view.jobs}, self._survivors(record, situation))
            verb = "KILLS" if self.kill_jobs else "waits for"
            for job in jobs:
                yield Task(host, self.name, fault=f"{verb} {job}, which slurmctld could not take up", stage="own")

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        record, situation, controller = proposal.target.record, proposal.situation, self.restoring.controller
        if stage == "begin":
            with ctx.report.phase("Unpacking the backup"):
                if not self.restoring.waits(""):
                    self._unpack(ctx, record)
                self._place(record)
            # A slurmd that is restarted registers at once, and so says which jobs it has.
            ctx.pool.each(self._views(situation), lambda session: clear_stamps(session, [loaded_name("slurmd")]))
            return True
        if stage in ("drained", "configured") and controller.run("test", "-e", GUARD).ok:
            nodes, drains = self._views(situation).keys(), proposal.plan.drains
            # The nodes that the change itself would upset come first. For the rest, logins work again meanwhile.
            upset = self._upset(record, situation).union(drains) & nodes
            surviving = self._survivors(record, situation, drains)
            patience = None if self.kill_jobs else options.wait_seconds
            clear_nodes(ctx, upset if stage == "drained" else nodes, surviving, patience)
            if stage == "configured":
                self.reconcile(ctx, proposal)
                controller.call("remove", paths=[GUARD])
                controller.run("rmdir", str(PurePosixPath(GUARD).parent))
                controller.check_output("systemctl", "daemon-reload")
        return False

    def reconcile(self, ctx: Context, proposal: Proposal) -> None:
        record, situation = proposal.target.record, proposal.situation
        surviving = self._survivors(record, situation, proposal.plan.drains)
        reconcile_queue(ctx, record, self.restoring.backup.manifest, self._views(situation).keys(), surviving)

    def place_config(self, record: Record) -> None:
        self._copy(backup.CONFIG, record.layout.config_dir)

    def _views(self, situation: Situation) -> Mapping[str, NodeView]:
        return situation.seen.get(self.name, {})

    def _upset(self, record: Record, situation: Situation) -> set[str]:
        return {
            name
            for name, view in self._views(situation).items()
            if recovery.upsets_jobs(view.files, record.files, name)
            or any(not path.startswith(f"{record.prefix}/") for path in situation.facts[name].slurm_programs)
        }

    def _survivors(self, record: Record, situation: Situation, drains: Collection[str] = ()) -> set[int]:
        present = {name: view.jobs for name, view in self._views(situation).items()}
        upset = self._upset(record, situation).union(drains)
        return recovery.survivors(self.restoring.backup.manifest, present, upset, time.time())

    def _unpack(self, ctx: Context, record: Record) -> None:
        controller, restoring = self.restoring.controller, self.restoring
        controller.check_output("install", "-d", str(PurePosixPath(GUARD).parent))
        controller.write(GUARD, _GUARD_TEXT.encode())
        controller.check_output("chmod", "644", GUARD)
        controller.check_output("systemctl", "daemon-reload")
        controller.check_output("install", "-d", "-m", "0700", paths.BACKUPS, paths.RESTORING)
        aside = f"{paths.BACKUPS}/before-restore-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        if self.displaced_record:
            controller.write(f"{aside}/{backup.RECORD}", self.displaced_record)
        path, moved = self.bring(), False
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
            ctx.report.note(f"What {controller.name} had until now is kept in {aside}.")
        request = {"action": "unpack", "path": path, "folder": restoring.folder, "id": restoring.backup.id}
        if failure := run_script(controller, "backup_tar", request, LONGEST_SECONDS).get("error"):
            cause = f"{controller.name}: the backup cannot be unpacked: {failure}"
            raise LabslurmError(cause, "Fix that, then run this again.")
        controller.check_output("sync", "--file-system", restoring.folder, timeout=600)

    def _names_in(self, member: str) -> tuple[str, ...]:
        return tuple({name.split("/")[1] for name in self.restoring.backup.names if name.startswith(f"{member}/")})

    def _place(self, record: Record) -> None:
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
