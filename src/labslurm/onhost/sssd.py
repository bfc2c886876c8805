"""A user's mail address, from the cache of sssd, which alone has the directory's password. Written by labslurm.

sssd's own call for it, sss_nss_getorigbyname, fails for a user who has a group of the same name, and Ubuntu 22.04 has
no other. So the cache is read with libldb, which comes with sssd.
"""

from __future__ import annotations

import contextlib
import subprocess
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_uint, c_void_p
from pathlib import Path

CACHES = Path("/var/lib/sss/db")
SECONDS = 10
_READ_ONLY, _SUBTREE = 1, 2
_NO_MODULES = (c_char_p * 2)(b"modules:", None)


class _Result(Structure):
    _fields_ = (("count", c_uint), ("messages", POINTER(c_void_p)))


def mail_addresses(user: str) -> list[str]:
    """Empty also for a local account that only shares its name with somebody in the directory."""
    found = []
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
        for cache in sorted(CACHES.glob("cache_*.ldb")):
            # This refreshes the entry, and finds none in the cache of a directory that is no longer used.
            uid = _uid(f"{user.partition('@')[0]}@{cache.stem.removeprefix('cache_')}")
            if uid is not None and uid == _uid(user):
                found += _search(cache, f"(&(objectCategory=user)(uidNumber={uid}))", "mail")
    return found


def _uid(name: str) -> int | None:
    argv = ["getent", "passwd", "--", name]
    entry = subprocess.run(argv, capture_output=True, timeout=SECONDS, check=False).stdout
    return int(entry.split(b":")[2]) if entry else None


def _search(database: Path, expression: str, attribute: str) -> list[str]:
    ldb = CDLL("libldb.so.2")
    ldb.ldb_init.restype, ldb.ldb_msg_find_attr_as_string.restype = c_void_p, c_char_p
    context, result = c_void_p(ldb.ldb_init(None, None)), POINTER(_Result)()
    try:
        if not context or ldb.ldb_connect(context, bytes(database), _READ_ONLY, _NO_MODULES):
            return []
        if ldb.ldb_search(context, context, byref(result), None, _SUBTREE, None, b"%s", expression.encode()):
            return []
        messages = [c_void_p(message) for message in result.contents.messages[: result.contents.count]]
        values = [ldb.ldb_msg_find_attr_as_string(message, attribute.encode(), None) for message in messages]
        return [value.decode(errors="replace") for value in values if value]
    finally:
        CDLL("libtalloc.so.2")._talloc_free(context, b"labslurm")
