"""A backup as a file: a plain tar of regular files, the first of which lists the others with their digests.

The administrator's machine checks a backup with the same code that unpacks it on the controller. The tar is not
compressed, so it cannot unpack to more than its own size.
"""

from __future__ import annotations

import hashlib
import io
import json
import os
import shutil
import sys
import tarfile
from collections.abc import Iterator
from typing import IO, Any

FORMAT = 1
MANIFEST = "manifest.json"
LARGEST_MANIFEST = 128 * 2**20
LARGEST_HEADER = 2**16
PIECE = 2**20
RESERVE_BYTES = 200 * 2**20


class Damaged(Exception):
    pass


class Newer(Exception):
    pass


def is_safe(name: str) -> bool:
    """Whether a member of this name stays inside the folder that it is unpacked in."""
    return "\0" not in name and all(part not in ("", ".", "..") for part in name.split("/"))


class _Header(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """Before tarfile reads what a header announces, which it would hold in memory."""
        if self.type not in (tarfile.REGTYPE, tarfile.XHDTYPE):
            raise Damaged(f"its member {self.name!r} is not a plain file")
        if self.type == tarfile.XHDTYPE and not 0 <= self.size <= LARGEST_HEADER:
            raise Damaged("one of its headers is too large")
        return super()._proc_member(archive)  # type: ignore[misc,no-any-return]


class Reader:
    """Reads a stream once. Nothing that it gave may be used until `members` has ended without an error."""

    def __init__(self, stream: IO[bytes]) -> None:
        try:
            self._archive = tarfile.TarFile.open(fileobj=stream, mode="r|", tarinfo=_Header, bufsize=PIECE)
            first = self._archive.next()
            if first is None or first.name != MANIFEST or first.size > LARGEST_MANIFEST:
                raise Damaged("it does not begin with a manifest")
            content = b"".join(self._pieces(first, first.pax_headers.get("comment", "")))
            self.manifest: dict[str, Any] = json.loads(content)
            if self.manifest["format"] > FORMAT:
                raise Newer(self.manifest["format"])
            self._digests = dict(self.manifest["members"])
        except (tarfile.TarError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise Damaged(f"it has no readable manifest ({error})") from None
        self.id = hashlib.sha256(content).hexdigest()

    def members(self) -> Iterator[tuple[tarfile.TarInfo, Iterator[bytes]]]:
        awaited = dict(self._digests)
        try:
            while member := self._archive.next():
                if not is_safe(member.name):
                    raise Damaged(f"its member {member.name!r} points outside the backup")
                if member.name not in awaited:
                    raise Damaged(f"its member {member.name!r} is not in the manifest, or comes twice")
                pieces = self._pieces(member, awaited.pop(member.name))
                yield member, pieces
                for _ in pieces:
                    pass
        except (tarfile.TarError, ValueError, RecursionError) as error:
            raise Damaged(str(error)) from None
        if awaited:
            raise Damaged(f"it lacks {min(awaited)!r}")

    def _pieces(self, member: tarfile.TarInfo, expected: str) -> Iterator[bytes]:
        if member.sparse is not None or member.size < 0:
            raise Damaged(f"its member {member.name!r} is not a plain file")
        digest, content = hashlib.sha256(), self._archive.extractfile(member)
        try:
            while content and (piece := content.read(PIECE)):
                digest.update(piece)
                yield piece
        except tarfile.TarError:
            raise Damaged(f"it ends in the middle of {member.name!r}") from None
        if digest.hexdigest() != expected:
            raise Damaged(f"its member {member.name!r} is not as it was written")


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while piece := file.read(PIECE):
            digest.update(piece)
    return digest.hexdigest()


def _require_room(folder: str, needed: int) -> None:
    if shutil.disk_usage(folder).free < needed + RESERVE_BYTES:
        raise OSError(f"{folder} needs {(needed + RESERVE_BYTES) // 2**20} MB free")


def pack(folder: str, path: str) -> dict[str, Any]:
    """The folder has a manifest without the digests. The file gets its name only once it is whole and on the disk."""
    with open(os.path.join(folder, MANIFEST), "rb") as given:
        manifest = json.load(given)
    os.unlink(given.name)
    sources = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    names = {os.path.relpath(source, folder): source for source in sources}
    _require_room(folder, sum(map(os.path.getsize, sources)))
    members = {name: _digest(source) for name, source in names.items()}
    content = json.dumps({"format": FORMAT, **manifest, "members": members}, indent=1).encode()
    first = tarfile.TarInfo(MANIFEST)
    first.size, first.mode, first.pax_headers = len(content), 0o600, {"comment": hashlib.sha256(content).hexdigest()}
    partial = os.path.join(folder, ".partial")
    with open(partial, "xb") as file:
        os.fchmod(file.fileno(), 0o600)
        with tarfile.open(fileobj=file, mode="w", format=tarfile.PAX_FORMAT) as archive:
            archive.addfile(first, io.BytesIO(content))
            for name, source in names.items():
                member, status = tarfile.TarInfo(name), os.stat(source)
                member.size, member.mode, member.mtime = status.st_size, status.st_mode & 0o777, int(status.st_mtime)
                member.uid, member.gid = status.st_uid, status.st_gid
                with open(source, "rb") as opened:
                    archive.addfile(member, opened)
        file.flush()
        os.fsync(file.fileno())
    os.replace(partial, path)
    return {}


def unpack(path: str, folder: str, id: str) -> dict[str, Any]:
    """The folder appears only once every member is in it, and checked."""
    partial = folder + ".partial"
    shutil.rmtree(partial, ignore_errors=True)
    os.makedirs(partial, mode=0o700)
    try:
        _require_room(partial, os.path.getsize(path))
        with open(path, "rb") as stream:
            reader = Reader(stream)
            if reader.id != id:
                raise Damaged("it has been replaced since it was checked")
            for member, pieces in reader.members():
                target = os.path.join(partial, member.name)
                os.makedirs(os.path.dirname(target), exist_ok=True)
                with open(target, "xb") as file:
                    file.writelines(pieces)
                if os.geteuid() == 0:
                    os.chown(target, member.uid, member.gid)
                os.chmod(target, member.mode & 0o777)
        os.rename(partial, folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return {}


def _answer(action: str, **request: Any) -> dict[str, Any]:
    try:
        return pack(**request) if action == "pack" else unpack(**request)
    except (Damaged, OSError) as error:
        return {"error": str(error)}


if __name__ == "__main__":
    json.dump(_answer(**json.loads(sys.argv[1])), sys.stdout)
