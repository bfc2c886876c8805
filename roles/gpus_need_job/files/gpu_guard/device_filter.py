"""A BPF program that refuses NVIDIA's cards to the processes of a cgroup. Written by labslurm.

It goes by device number and real uid, so neither a device file's mode nor a second file for the card matters.
systemd's DeviceAllow= can do neither: it only lists what is allowed, and it binds sudo too.
Run as a program, this file says whether the kernel takes such a filter, and changes nothing.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

NVIDIA_MAJOR = 195
FIRST_SHARED_MINOR = 254  # nvidia-modeset and nvidiactl, which belong to no card

_SYSCALL = {"x86_64": 321, "aarch64": 280, "riscv64": 280, "ppc64le": 361}
_PROG_LOAD, _LINK_CREATE, _PROGRAM_TYPE, _ATTACH_TYPE = 5, 28, 15, 6
_CHARACTER_DEVICE, _READ_OR_WRITE = 2, 6 << 16
_GET_UID_GID, _GET_CGROUP_ID = 15, 80
_LOAD32, _LOAD64, _SET, _COPY, _AND32, _CALL, _EXIT = 0x61, 0x18, 0xB7, 0xBF, 0x54, 0x85, 0x95
# Each skips `offset` instructions if its test holds.
_IF_EQUAL32, _IF_UNEQUAL32, _IF_BELOW32, _IF_ANY_BIT32, _IF_UNEQUAL_REGISTER = 0x16, 0x56, 0xA6, 0x46, 0x5D


def _instruction(code: int, register: int = 0, value: int = 0, source: int = 0, offset: int = 0) -> bytes:
    return struct.pack("<BBhI", code, source << 4 | register, offset, value)


_ALLOW = _instruction(_SET, value=1) + _instruction(_EXIT)
_REFUSE = _instruction(_SET, value=0) + _instruction(_EXIT)


def _allow_unless(test: int, register: int, value: int) -> bytes:
    return _instruction(test, register, value, offset=2) + _ALLOW


def assemble(open_minors: Iterable[int], uids: Iterable[int], spared: Iterable[tuple[int, int]]) -> bytes:
    """Refuse every card but `open_minors`, except to `uids` and to each (cgroup id, uid) of `spared`."""
    access, major, minor, uid, cgroup, wanted = 2, 3, 4, 6, 7, 8
    code = [
        *(_instruction(_LOAD32, field, source=1, offset=4 * at) for at, field in enumerate((access, major, minor))),
        _allow_unless(_IF_EQUAL32, major, NVIDIA_MAJOR),
        _allow_unless(_IF_BELOW32, minor, FIRST_SHARED_MINOR),
        # The setuid nvidia-modprobe may still create the files.
        _allow_unless(_IF_ANY_BIT32, access, _READ_OR_WRITE),
        _instruction(_AND32, access, 0xFFFF),
        _allow_unless(_IF_EQUAL32, access, _CHARACTER_DEVICE),
        *(_allow_unless(_IF_UNEQUAL32, minor, number) for number in sorted(open_minors)),
        _instruction(_CALL, value=_GET_UID_GID),
        _instruction(_COPY, uid, source=0),
        _instruction(_CALL, value=_GET_CGROUP_ID),
        _instruction(_COPY, cgroup, source=0),
        *(_allow_unless(_IF_UNEQUAL32, uid, number) for number in sorted(uids)),
    ]
    for cgroup_id, number in sorted(spared):
        code += [
            _instruction(_LOAD64, wanted, cgroup_id & 0xFFFFFFFF),
            _instruction(0, value=cgroup_id >> 32),
            _instruction(_IF_UNEQUAL_REGISTER, cgroup, source=wanted, offset=3),
            _allow_unless(_IF_UNEQUAL32, uid, number),
        ]
    return b"".join([*code, _REFUSE])


def _bpf(command: int, attributes: bytes) -> int:
    if (number := _SYSCALL.get(os.uname().machine)) is None:
        raise OSError(f"the number of bpf() on {os.uname().machine} is unknown")
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    descriptor: int = syscall(ctypes.c_long(number), ctypes.c_long(command), attributes, ctypes.c_long(len(attributes)))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), f"bpf(): {os.strerror(ctypes.get_errno())}")
    return descriptor


def attach(program: bytes, cgroup: Path) -> int:
    """The filter holds in that cgroup and below it for as long as the returned descriptor is open."""
    code, licence = ctypes.create_string_buffer(program), ctypes.create_string_buffer(b"")
    described = (_PROGRAM_TYPE, len(program) // 8, ctypes.addressof(code), ctypes.addressof(licence), b"labslurm_gpus")
    folder = os.open(cgroup, os.O_RDONLY | os.O_DIRECTORY)
    try:
        loaded = _bpf(_PROG_LOAD, struct.pack("<IIQQ24x16s", *described))
        try:
            return _bpf(_LINK_CREATE, struct.pack("<IIII", loaded, folder, _ATTACH_TYPE, 0))
        finally:
            os.close(loaded)
    finally:
        os.close(folder)


def cgroup_root() -> Path:
    """The v2 hierarchy. The kernel heeds its filters also on a hybrid host, where the controllers are on v1."""
    for root in (Path("/sys/fs/cgroup"), Path("/sys/fs/cgroup/unified")):
        if (root / "cgroup.controllers").exists():
            return root
    raise OSError("cgroup v2 is not mounted")


def main() -> None:
    """Try a filter that refuses nothing on our own cgroup, and print that cgroup."""
    try:
        root = cgroup_root()
        own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        os.close(attach(assemble(range(FIRST_SHARED_MINOR), [0], [(1, 0)]), root / own))
    except OSError as error:
        sys.exit(error.strerror or str(error))
    print(own)


if __name__ == "__main__":
    main()
