"""The kernel's user quotas, through quotactl(2), which is the same for ext4 and XFS. Written by labslurm.

It imports nothing of ours, so that a run can send it to a host: its argument is a JSON list of folders.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os
import re
import struct
import sys
from typing import NamedTuple

_SET, _GET_NEXT, _GET_STATE = 0x800008, 0x800009, 0x5805
_COUNTS, _ENFORCES = 1, 2
_BLOCK_LIMITS = 1
_BLOCK = 1024
_NEXT_RECORD = struct.Struct("=8Q2I")  # struct if_nextdqblk, which is if_dqblk with the uid in its padding
_LAST_UID = 2**32 - 2


class Filesystem(NamedTuple):
    mount_point: str
    type: str
    device: str


class Entry(NamedTuple):
    """In bytes. A limit of 0 is none."""

    used: int = 0
    soft: int = 0
    hard: int = 0


def locate(path: str, mountinfo: str) -> Filesystem:
    """The last mount on the way to `path`, which need not exist yet."""
    found = Filesystem("/", "unknown", "")
    for line in mountinfo.splitlines():
        own, _, source = (
            [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), word) for word in part.split(" ")]
            for part in line.partition(" - ")
        )
        if os.path.commonpath([own[4], path]) == own[4] and len(own[4]) >= len(found.mount_point):
            # /dev/root is only a name.
            found = Filesystem(own[4], source[0], f"/dev/block/{own[2]}" if source[1] == "/dev/root" else source[1])
    return found


def filesystem_of(path: str) -> Filesystem:
    with open("/proc/self/mountinfo", encoding="utf-8", errors="replace") as mounts:
        return locate(os.path.realpath(path), mounts.read())


def _quotactl(command: int, filesystem: Filesystem, uid: int, record: bytes) -> bytes:
    libc, buffer = ctypes.CDLL(None, use_errno=True), ctypes.create_string_buffer(record, len(record))
    if libc.quotactl(ctypes.c_uint(command << 8), os.fsencode(filesystem.device), ctypes.c_uint(uid), buffer):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), filesystem.device)
    return buffer.raw


def state_of(filesystem: Filesystem) -> str:
    """One of unsupported, off, counting and enforcing."""
    if filesystem.type not in ("ext4", "xfs"):
        return "unsupported"
    try:
        flags = struct.unpack_from("=H", _quotactl(_GET_STATE, filesystem, 0, bytes(256)), 2)[0]
    except OSError as error:
        return "off" if error.errno in (errno.ENOSYS, errno.ESRCH) else "unsupported"
    return "enforcing" if flags & _ENFORCES else "counting" if flags & _COUNTS else "off"


def entries(filesystem: Filesystem) -> dict[int, Entry]:
    """By uid, everyone who has a file or a limit there."""
    found, uid = {}, 0
    while uid <= _LAST_UID:
        try:
            record = _quotactl(_GET_NEXT, filesystem, uid, bytes(_NEXT_RECORD.size))
        except FileNotFoundError:
            break
        hard, soft, used, *_, uid = _NEXT_RECORD.unpack(record)
        found[uid] = Entry(used, soft * _BLOCK, hard * _BLOCK)
        uid += 1
    return found


def set_limit(filesystem: Filesystem, uid: int, limit: int) -> None:
    """A hard limit on space. Limits on the number of files stay as they are."""
    _quotactl(_SET, filesystem, uid, _NEXT_RECORD.pack(limit // _BLOCK, 0, 0, 0, 0, 0, 0, 0, _BLOCK_LIMITS, 0))


def describe(path: str) -> dict[str, str]:
    filesystem = filesystem_of(path)
    return {**filesystem._asdict(), "state": state_of(filesystem)}


if __name__ == "__main__":
    print(json.dumps({path: describe(path) for path in json.loads(sys.argv[1])}))
