"""A backup on its way off the controller and back: encrypting it, and checking all of it before any is used."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from pydantic import ValidationError

from labslurm.atomic import replacing
from labslurm.cluster import backup
from labslurm.cluster.backup import Manifest
from labslurm.cluster.record import Record, parse_record
from labslurm.engine import encryption
from labslurm.engine.encryption import Secrets
from labslurm.errors import InputError, LabslurmError, NewerFormat
from labslurm.onhost import backup_tar
from labslurm.transport.session import Session
from labslurm.transport.transfer import as_stream, download

LONGEST_SECONDS = 6 * 3600  # for one step that goes through all the data
# Of the members that are read into memory: the record, the keys and the builds.
LARGEST_IN_MEMORY = 512 * 2**20
_ANOTHER = "Use another copy, or an earlier backup."


@dataclass(frozen=True)
class Backup:
    """One that has been read to its end and found whole."""

    id: str
    size: int
    manifest: Manifest
    record: Record
    names: frozenset[str]
    contents: Mapping[str, bytes] = field(repr=False)


def check(stream: IO[bytes], place: object) -> Backup:
    try:
        reader = backup_tar.Reader(stream)
        manifest = Manifest.model_validate(reader.manifest)
        sizes, contents, room = {}, {}, LARGEST_IN_MEMORY
        for member, pieces in reader.members():
            sizes[member.name] = member.size
            if not backup.is_bulk(member.name):
                if (room := room - member.size) < 0:
                    raise backup_tar.Damaged(f"its member {member.name!r} is too large")
                contents[member.name] = b"".join(pieces)
        # An encrypted stream shows only at its very end that nothing was cut off.
        while stream.read(2**20):
            pass
        if missing := {backup.RECORD, backup.MUNGE_KEY} - contents.keys():
            raise backup_tar.Damaged(f"it lacks {min(missing)!r}")
        return Backup(reader.id, sum(sizes.values()), manifest, _record(contents), frozenset(sizes), contents)
    except backup_tar.Newer as error:
        raise NewerFormat(str(place), error) from None
    except encryption.WrongPassphrase:
        raise InputError(
            f"{place}: the passphrase is wrong", "Give the one that `labslurm backup` was given."
        ) from None
    except encryption.WrongKey:
        remedy = "Pass --key-file with the key that `labslurm install` made, or one of those in backups.recipients."
        raise InputError(f"{place} is encrypted to another key", remedy) from None
    except (backup_tar.Damaged, encryption.Unreadable) as error:
        raise InputError(f"{place} is damaged, or is no backup of labslurm's: {error}", _ANOTHER) from None
    except ValidationError:
        raise InputError(f"{place} is damaged: its manifest makes no sense", _ANOTHER) from None


def _record(contents: Mapping[str, bytes]) -> Record:
    try:
        record = parse_record(contents[backup.RECORD])
    except NewerFormat:
        raise
    except LabslurmError:
        raise backup_tar.Damaged("its record cannot be read") from None
    if not record.installed:
        raise backup_tar.Damaged("its cluster was never fully installed")
    return record


@contextmanager
def opened(path: Path, secrets: Secrets) -> Iterator[IO[bytes]]:
    """A file on this machine, decrypted as it is read. One that was copied off the controller by hand is plain."""
    try:
        file = path.open("rb")
    except OSError as error:
        remedy = "Name a file on this machine, or pass --on-controller or --from HOST for one that is there."
        raise InputError(f"{path}: {error.strerror}", remedy) from None
    with file:
        encrypted = file.peek().startswith(encryption.MAGIC)
        yield decrypted(file, secrets) if encrypted else file


def decrypted(stream: IO[bytes], secrets: Secrets) -> IO[bytes]:
    return as_stream(encryption.decrypt(stream, secrets))


def require_free(out: Path) -> None:
    folder = out if out.is_dir() else out.parent
    if not out.is_dir() and os.path.lexists(out):
        raise InputError(f"{out} exists already", "Name a new file, or a folder, with --out.")
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write to {folder}", "Make that folder, or choose another --out.")


def export(controller: Session, path: str, out: Path, passphrase: str) -> Path:
    """The copy gets its name only once it has been read back, as `restore` would read it."""
    target = out / f"{Path(path).name}.age" if out.is_dir() else out
    with replacing(target) as file:
        file.writelines(encryption.encrypt(as_stream(download(controller, path)), passphrase))
        file.flush()
        with opened(Path(file.name), Secrets(lambda: passphrase)) as stream:
            check(stream, f"the copy of {path}")
        require_free(target)
    return target
