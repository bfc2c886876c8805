"""Finding a backup on the cluster's hosts, and checking it from there."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from labslurm.catalog import paths
from labslurm.engine.backup_files import check, decrypted
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.encryption import MAGIC, Secrets
from labslurm.errors import InputError, LabslurmError
from labslurm.hostlist import fold
from labslurm.onhost.backup_names import stamp_of_copy
from labslurm.phases.restore import Source
from labslurm.transport.session import Session
from labslurm.transport.transfer import as_stream, download


def on_controller(ctx: Context, contact: Contact, name: str, secrets: Secrets) -> Source:
    controller, path = ctx.pool[contact.controller], str(PurePosixPath(paths.BACKUPS, name))
    if not controller.run("test", "-f", path).ok:
        there = [line for line in controller.run("ls", paths.BACKUPS).stdout.splitlines() if line.endswith(".tar")]
        remedy = f"Name one of these, from {paths.BACKUPS}." if there else f"{paths.BACKUPS} holds none either."
        raise InputError(f"{controller.name} has no file {path}", remedy, there)
    stream = as_stream(download(controller, path))
    if stream.peek().startswith(MAGIC):
        return _encrypted(ctx, controller, path, secrets)
    with ctx.report.phase("Checking the backup"):
        return Source(check(stream, f"{controller.name}:{path}"), path)


def kept_copy(ctx: Context, contact: Contact, host: str | None, name: str | None, secrets: Secrets) -> Source:
    """The copy of this name, or else the newest, on this host, or else on any."""
    hosts = contact.find([host]) if host else contact.hosts.keys()
    away = [it for it in hosts if it not in ctx.pool.sessions]
    if host and away:
        raise LabslurmError(f"{away[0]} cannot be reached", "Bring it back, or name a file on this machine.")
    listed = ctx.pool.each(
        set(hosts) - set(away), lambda session: session.run("ls", paths.BACKUP_COPIES).stdout.split()
    )
    copies = sorted((stamp, it, keeper) for keeper in listed for it in listed[keeper] if (stamp := stamp_of_copy(it)))
    fitting = [copy for copy in copies if name in (None, copy[1], f"{paths.BACKUP_COPIES}/{copy[1]}")]
    unseen = f"{fold(away)} could not be asked"
    if not fitting:
        raise InputError(
            f"{fold(listed)}: there is no {name or 'copy of a nightly backup'} in {paths.BACKUP_COPIES}",
            "Name one of these." if copies else "Name a file on this machine, or one with --on-controller.",
            [*(f"{it} on {keeper}" for _, it, keeper in copies[-10:]), *([unseen] if away else ())],
        )
    _, found, keeper = fitting[-1]
    ctx.report.note(f"Taking {found} from {keeper}{f'; {unseen}' if away else ''}.")
    return _encrypted(ctx, ctx.pool[keeper], f"{paths.BACKUP_COPIES}/{found}", secrets)


def _encrypted(ctx: Context, session: Session, path: str, secrets: Secrets) -> Source:
    """A plain one is refused, since any host could make that up."""

    @contextmanager
    def opened() -> Iterator[IO[bytes]]:
        yield decrypted(as_stream(download(session, path)), secrets)

    # Outside a phase, whose live line would hide a prompt for the passphrase.
    with opened() as stream:
        return Source(check(stream, f"{session.name}:{path}"), opened)
