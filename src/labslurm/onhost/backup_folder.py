"""The folder that the administrator names for backups. It is used only while it is on a disk or a server of its own."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator

PARTIAL = ".labslurm-partial-"
FSTAB, MOUNTS = "/etc/fstab", "/proc/self/mountinfo"
_IN_MEMORY = ("tmpfs", "ramfs", "devtmpfs")


class Unusable(Exception):
    pass


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), field)


def _rows(path: str) -> list[list[str]]:
    with contextlib.suppress(FileNotFoundError), open(path, errors="replace") as file:
        return [row for row in map(str.split, file) if row and not row[0].startswith("#")]
    return []


def objection(folder: str, mounts: list[list[str]], fstab: list[list[str]]) -> str | None:
    """`folder` has no link in it. The others are the lines of mountinfo and of fstab, in words."""

    def holds(point: str) -> bool:
        return f"{folder}/".startswith(f"{point.rstrip('/')}/")

    # Of two mounts on one folder, the later hides the earlier.
    kinds = {_unescaped(row[4]): row[row.index("-", 6) + 1] for row in mounts}
    point = max((it for it, kind in kinds.items() if holds(it) and kind != "autofs"), key=len, default="/")
    listed = (_unescaped(row[1]).rstrip("/") for row in fstab if len(row) > 1)
    if missing := [it for it in (*listed, *kinds) if holds(it) and len(it) > len(point)]:
        return f"{min(missing)} is not mounted"
    if point == "/":
        return f"{folder} is on the root disk, so a mount is missing or it would be lost with the controller"
    return f"{folder} is in memory, and would not outlast a reboot" if kinds[point] in _IN_MEMORY else None


@contextlib.contextmanager
def opened(folder: str) -> Iterator[str]:
    """Give a path that leads to the folder as it was when it was checked, even if it is unmounted meanwhile."""
    try:
        # The slash and dot set off an automount.
        descriptor = os.open(f"{folder}/.", os.O_RDONLY | os.O_DIRECTORY)
    except OSError as error:
        raise Unusable(f"{folder} cannot be opened: {error.strerror}") from None
    try:
        held = f"/proc/self/fd/{descriptor}"
        if why := objection(os.readlink(held), _rows(MOUNTS), _rows(FSTAB)):
            raise Unusable(why)
        yield held
    except OSError as error:
        raise Unusable(f"{folder} cannot be written to: {error.strerror}") from None
    finally:
        os.close(descriptor)


def check(folder: str) -> dict[str, str]:
    try:
        with opened(folder) as held, tempfile.NamedTemporaryFile(dir=held, prefix=PARTIAL):
            return {}
    except Unusable as error:
        return {"error": str(error)}


if __name__ == "__main__":
    json.dump(check(json.loads(sys.argv[1])), sys.stdout)
