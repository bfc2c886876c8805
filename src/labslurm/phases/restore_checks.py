"""Whether a backup may be restored here, and with which settings and key."""

import secrets
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import refuse_faults
from labslurm.checks.recovery import check_owner, check_room
from labslurm.cluster.backup import MUNGE_KEY
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.config.recorded import recorded_keys
from labslurm.engine.backup_files import Backup
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.host import parse_membership
from labslurm.hostlist import fold
from labslurm.phases.recorded_settings import checked_settings
from labslurm.phases.restore import Source
from labslurm.plan.diffs import setting_changes
from labslurm.transport.session import Session


def own_settings(record: Record) -> Config:
    """Without a labslurm.yml, the backup's settings serve unless they would have this machine read something."""
    config = record.config.model_copy(update={"slurm": record.config.slurm.model_copy(update={"source": None})})
    if keys := dict.fromkeys(recorded_keys(config)):
        raise InputError(
            f"there is no labslurm.yml, and the backup may not choose what is read on this machine ({', '.join(keys)})",
            "Write a labslurm.yml with those of the backup's settings, above, that you know for your own.",
            setting_changes(Config(), config)[0],
        )
    return checked_settings(config.model_dump(mode="json"), "the backup")


def members_of(ctx: Context, contact: Contact, record: Record) -> list[str]:
    """The hosts that are in the backup's cluster. One that is in another shows the backup to be foreign."""

    def cluster_of(session: Session) -> str | None:
        membership = parse_membership((session.read(paths.MEMBERSHIP) or b"").decode(errors="replace"))
        return membership.cluster_id if membership else None

    clusters = ctx.pool.each(contact.hosts.keys() & ctx.pool.sessions.keys(), cluster_of)
    if contact.record.installed:
        clusters[contact.controller] = contact.record.cluster_id
    refuse_faults(check_owner(clusters, record))
    return sorted(name for name, cluster in clusters.items() if cluster)


def refuse_second_controller(ctx: Context, others: Sequence[str], controller: Session, alive: bool) -> None:
    # A node asks at the address that it has, which may be that of the old machine.
    heard = [name for name, answers in ctx.pool.each(others[:3], slurm.answers).items() if answers]
    if alive or heard:
        where = f"on {controller.name}" if alive else f"and answers {fold(heard)}"
        raise LabslurmError(
            f"the cluster's slurmctld still runs {where}, and its queue would be lost (nothing was changed)",
            "`labslurm doctor` says what is wrong with a cluster that lives. To go back to the backup all the same, "
            "first run `systemctl disable --now slurmctld` on that controller.",
        )


def clear_the_way(ctx: Context, contact: Contact, source: Source) -> None:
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


def choose_key(ctx: Context, record: Record, backup: Backup, members: Collection[str]) -> tuple[Record, bytes]:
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
