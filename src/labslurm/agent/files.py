"""Reading, fingerprinting and atomically writing files."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import os
import stat
from typing import Any

from .commands import OUTPUT_LIMIT


def text(path: str) -> str | None:
    try:
        with open(path, encoding="utf-8", errors="surrogateescape", newline="") as file:
            content = file.read(OUTPUT_LIMIT + 1)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ProcessLookupError):
        return None
    if len(content) > OUTPUT_LIMIT:
        raise ValueError(f"{path} is larger than {OUTPUT_LIMIT >> 20} MiB")
    return content


def read(path: str) -> str | None:
    try:
        with open(path, "rb") as file:
            return base64.b64encode(file.read()).decode()
    except FileNotFoundError:
        return None


def write(path: str, content: str, mode: int = 0o600) -> None:
    """Write one of labslurm's own files."""
    folder = os.path.dirname(path)
    os.makedirs(folder, mode=0o755 if mode & stat.S_IROTH else 0o700, exist_ok=True)
    partial = path + ".partial"
    try:
        remove([partial])  # The folder may be a service account's, and this a link that it has left.
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(base64.b64decode(content))
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        remove([partial])
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def append(path: str, content: str) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_NOFOLLOW), "wb") as file:
        file.write(base64.b64decode(content))


def remove(paths: list[str]) -> None:
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def fingerprints(paths: list[str]) -> dict[str, dict[str, Any]]:
    """Describe each path that exists."""
    found = {}
    for path in paths:
        try:
            status = os.stat(path)
        except OSError:
            continue
        digest = hashlib.sha256(os.path.realpath(path).encode(errors="surrogateescape"))
        if stat.S_ISREG(status.st_mode):
            with open(path, "rb") as file:
                digest.update(file.read())
        found[path] = {
            "digest": digest.hexdigest(),
            "access": f"{status.st_uid}:{status.st_gid}:{stat.S_IMODE(status.st_mode):o}",
            "modified": status.st_mtime_ns,
        }
    return found
