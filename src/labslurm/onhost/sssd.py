"""A user's mail addresses, from sssd, which has the directory's password and a cache. Written by labslurm."""

from __future__ import annotations

import ctypes
import itertools
import subprocess

SECONDS = 10


class _Attribute(ctypes.Structure):
    _fields_ = (("key", ctypes.c_char_p), ("value", ctypes.c_char_p))


def mail_addresses(user: str) -> list[str]:
    """Empty also for a local account that only shares its name with somebody in the directory."""
    try:
        addresses = _values(user, b"mail")
        return addresses if addresses and _uid(user) == _uid(user, "--service=sss") else []
    except (OSError, AttributeError, UnicodeError, subprocess.TimeoutExpired):
        return []


def _values(user: str, key: bytes) -> list[str]:
    library = ctypes.CDLL("libsss_nss_idmap.so.0")
    found, kind = ctypes.POINTER(_Attribute)(), ctypes.c_int()
    if library.sss_nss_getorigbyname_timeout(user.encode(), SECONDS * 1000, ctypes.byref(found), ctypes.byref(kind)):
        return []
    try:
        attributes = itertools.takewhile(lambda it: it.key, (found[number] for number in itertools.count()))
        return [it.value.decode(errors="replace") for it in attributes if it.key == key]
    finally:
        library.sss_nss_free_kv(found)


def _uid(user: str, *options: str) -> list[bytes]:
    argv = ["getent", *options, "passwd", "--", user]
    return subprocess.run(argv, capture_output=True, timeout=SECONDS, check=False).stdout.split(b":")[2:3]
