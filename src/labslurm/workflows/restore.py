"""Rebuilding a lost controller from a backup, by the one flow."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from typing import IO

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import refuse_faults
from labslurm.checks.recovery import check_away, check_owner, check_room
from labslurm.cluster.backup import BUILDS, MUNGE_KEY
from labslurm.cluster.record import Record, Restore
from labslurm.cluster.source import sha256
from labslurm.config.model import Config
from labslurm.config.recorded import recorded_keys
from labslurm.engine.backup_files import Backup, check
from labslurm.engine.context import Context
from labslurm.engine.gather import Contact, named_as_recorded
from labslurm.engine.restoring import Restoring
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.host import parse_membership
from labslurm.hostlist import fold
from labslurm.phases.restore_part import RestoreFeature
from labslurm.plan.diffs import setting_changes
from labslurm.plan.options import ChangeOptions
from labslurm.transport.artifact_cache import ArtifactCache, is_build
from labslurm.transport.session import Session
from labslurm.transport.transfer import as_stream, download, upload
from labslurm.workflows.install import Outcome, change
from labslurm.workflows.rollback import checked_settings

_INCOMING = f"{paths.RESTORING}/incoming.tar"


@dataclass(frozen=True)
class Source:
    """A checked backup, and either its path on the controller or a way to read it again."""

    backup: Backup
    place: str | Callable[[], AbstractContextManager[IO[bytes]]]


def on_controller(ctx: Context, contact: Contact, name: str) -> Source:
    controller, path = ctx.pool[contact.controller], str(PurePosixPath(paths.BACKUPS, name))
    if not controller.run("test", "-f", path).ok:
        there = [line for line in controller.run("ls", paths.BACKUPS).stdout.splitlines() if line.endswith(".tar")]
        remedy = f"Name one of these, from {paths.BACKUPS}." if there else f"{paths.BACKUPS} holds none either."
        raise InputError(f"{controller.name} has no file {path}", remedy, there)
    with ctx.report.phase("Checking the backup"):
        return Source(check(as_stream(download(controller, path)), f"{controller.name}:{path}"), path)


def restore(ctx: Context, contact: Contact, options: ChangeOptions, source: Source, kill_jobs: bool) -> Outcome:
    contact = named_as_recorded(ctx, contact, source.backup.record)
    backup, controller, found = source.backup, ctx.pool[contact.controller], contact.record
    taken = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(backup.manifest.time))
    ctx.report.note(f"This is the backup of the cluster {backup.record.config.cluster} from {taken}.")
    config = ctx.spec.config if ctx.spec.config_path else _own_settings(backup.record)
    members = _members(ctx, contact, backup.record)
    alive = controller.run("systemctl", "is-active", "slurmctld").ok
    begun = found.restore is not None and found.restore.backup_id == backup.id
    # The nodes keep the hardware that the backup has for them, but the controller may be another machine.
    options = replace(options, roll_back=False, accept=frozenset([contact.controller]))
    if not (begun and alive):
        _refuse_second_controller(ctx, [name for name in members if name != contact.controller], controller, alive)
    if begun and alive and not found.restoring:
        record = found  # At most the test jobs are left to do.
    else:
        resuming = begun and found.restoring
        record = found if resuming else backup.record.but(restore=Restore(backup_id=backup.id))
        computing = {name for name, host in contact.hosts.items() if host.is_compute}
        away = (contact.failures.keys() & computing) | (record.nodes.keys() - contact.hosts.keys())
        refuse_faults(check_away(away, options.skip))
        if not resuming:
            _make_way(ctx, contact, source)
        record, key = _choose_key(ctx, record.with_hosts([contact.controller], verified=False), backup, members)
        feature = restore_part(RestoreFeature, ctx, contact, source, key)
        displaced = None if resuming else controller.read(paths.RECORD)
        ctx = replace(ctx, features=(*ctx.features, replace(feature, displaced_record=displaced, kill_jobs=kill_jobs)))
    outcome = change(ctx, replace(contact, record=record), options, config)
    controller.check_output("rm", "-rf", paths.RESTORING, timeout=600)
    return replace(outcome, first_install=False)


def _own_settings(record: Record) -> Config:
    """Without a labslurm.yml, the backup's settings serve unless they would have this machine read something."""
    config = record.config.model_copy(update={"slurm": record.config.slurm.model_copy(update={"source": None})})
    if keys := dict.fromkeys(recorded_keys(config)):
        raise InputError(
            f"there is no labslurm.yml, and the backup may not choose what is read on this machine ({', '.join(keys)})",
            "Write a labslurm.yml with those of the backup's settings, above, that you know for your own.",
            setting_changes(Config(), config)[0],
        )
    return checked_settings(config.model_dump(mode="json"), "the backup")


def _members(ctx: Context, contact: Contact, record: Record) -> list[str]:
    """The hosts that are in the backup's cluster. One that is in another shows the backup to be foreign."""

    def cluster_of(session: Session) -> str | None:
        membership = parse_membership((session.read(paths.MEMBERSHIP) or b"").decode(errors="replace"))
        return membership.cluster_id if membership else None

    clusters = ctx.pool.each(contact.hosts.keys() & ctx.pool.sessions.keys(), cluster_of)
    if contact.record.installed:
        clusters[contact.controller] = contact.record.cluster_id
    refuse_faults(check_owner(clusters, record))
    return sorted(name for name, cluster in clusters.items() if cluster)


def _refuse_second_controller(ctx: Context, others: Sequence[str], controller: Session, alive: bool) -> None:
    # A node asks at the address that it has, which may be that of the old machine.
    heard = [name for name, answers in ctx.pool.each(others[:3], slurm.answers).items() if answers]
    if alive or heard:
        where = f"on {controller.name}" if alive else f"and answers {fold(heard)}"
        raise LabslurmError(
            f"the cluster's slurmctld still runs {where}, and its queue would be lost (nothing was changed)",
            "`labslurm doctor` says what is wrong with a cluster that lives. To go back to the backup all the same, "
            "first run `systemctl disable --now slurmctld` on that controller.",
        )


def _make_way(ctx: Context, contact: Contact, source: Source) -> None:
    controller = ctx.pool[contact.controller]
    free = int(controller.check_output("df", "--output=avail", "--block-size=1", "/var/lib").split()[-1])
    refuse_faults(check_room(contact.controller, free, source.backup.size))
    if contact.record.installed:
        ctx.report.warn(
            f"{contact.controller} still has the cluster's data. Its queue, accounting and managed directory go back "
            f"to the backup's, and what it has now is moved to {paths.BACKUPS}"
        )
        ctx.report.confirm("Replace them?", needs_yes=True)
    # What an earlier restore left would be taken for this one's progress.
    controller.check_output("rm", "-rf", paths.RESTORING, timeout=600)


def restore_part(
    kind: type[RestoreFeature], ctx: Context, contact: Contact, source: Source, key: bytes
) -> RestoreFeature:
    backup, controller = source.backup, ctx.pool[contact.controller]
    restoring, archives = Restoring(controller, backup), ArtifactCache(controller)
    # So that the plan knows of no compile.
    for name, content in backup.contents.items():
        folder, _, archive = name.partition("/")
        if folder == BUILDS:
            archives.put(digest := sha256(content), content)
            if is_build(archive) and archive not in backup.record.archives:
                ctx.digests[archive] = digest

    def bring() -> str:
        if isinstance(source.place, str):
            return source.place
        controller.on_disconnect("incoming", ["rm", "-f", _INCOMING])
        with source.place() as stream:
            upload(controller, stream, _INCOMING)
        return _INCOMING

    stores = [store for feature in ctx.features for store in feature.restore(restoring)]
    return kind(restoring, stores, bring, key)


def _choose_key(ctx: Context, record: Record, backup: Backup, members: Collection[str]) -> tuple[Record, bytes]:
    keys, saved = ctx.pool.each(members, lambda session: session.read(paths.MUNGE_KEY)), backup.contents[MUNGE_KEY]
    key = key_in_use(keys, saved)
    if key != saved:
        ctx.report.note("The munge key has changed since the backup. The cluster keeps the one that it has now.")
    if backup.record.rotation:
        ctx.report.warn("the backup was taken during a `rotate-key`; run that again after the restore")
    if record.key_id == backup.record.key_id and (record.rotation or set(keys.values()) - {saved, None}):
        # The hosts' stamps no longer say which key they have.
        record = record.but(key_id=secrets.token_hex(8), rotation=None)
    return record, key


def key_in_use(keys: Mapping[str, bytes | None], saved: bytes) -> bytes:
    """A key that was rotated away may have leaked, so any that has come since wins over the backup's."""
    newer = Counter(key for key in keys.values() if key and key != saved)
    having_saved = sum(key == saved for key in keys.values())
    return next((key for key, count in newer.most_common(1) if count >= having_saved), saved)
