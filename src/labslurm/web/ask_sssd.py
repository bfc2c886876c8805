"""Prints when the directory last saw the password of the user NAME change, or nothing if sssd does not tell.

It is a program of its own, so that what the library allocates goes with it.
"""

import ctypes
import sys
from itertools import takewhile

# As features/directory/client_files.py names it in sssd.conf.
_ATTRIBUTE = b"passwordChanged"
_NO_CACHE, _MILLISECONDS, _ROOM = 1, 20_000, 65536


class _Pair(ctypes.Structure):
    _fields_ = (("key", ctypes.c_char_p), ("value", ctypes.c_char_p))


def password_changed(name: bytes) -> bytes:
    try:
        sssd = ctypes.CDLL("libsss_nss_idmap.so.0")
        attributes_of = sssd.sss_nss_getorigbyusername
    except (OSError, AttributeError):  # There is no sssd, or an old one.
        return b""
    # Otherwise sssd keeps the entry of somebody who is logged in for 90 minutes.
    entry, texts, found = ctypes.create_string_buffer(_ROOM), ctypes.create_string_buffer(_ROOM), ctypes.c_void_p()
    room = ctypes.c_size_t(_ROOM)
    sssd.sss_nss_getpwnam_timeout(name, entry, texts, room, ctypes.byref(found), _NO_CACHE, _MILLISECONDS)
    pairs, kind = ctypes.POINTER(_Pair)(), ctypes.c_int()
    if attributes_of(name, ctypes.byref(pairs), ctypes.byref(kind)):
        return b""
    listed = takewhile(lambda pair: pair.key, (pairs[index] for index in range(sys.maxsize)))
    return b"".join(pair.value for pair in listed if pair.key == _ATTRIBUTE)


if __name__ == "__main__":
    sys.stdout.buffer.write(password_changed(sys.argv[1].encode()))
