"""Who is logged in, who sits at the machine and who administers it. Written by labslurm."""

from __future__ import annotations

import contextlib
import ctypes
import grp
import os
import pwd
from collections.abc import Collection
from dataclasses import dataclass

FIRST_PERSON = 1000
# Through these, a user's own environment could claim a seat.
_SEATLESS = ("sshd", "su", "su-l", "sudo", "sudo-i", "runuser-l")


@dataclass(frozen=True)
class Login:
    id: str
    uid: int
    at_seat: bool

    @property
    def cgroup(self) -> str:
        return f"user.slice/user-{self.uid}.slice/session-{self.id}.scope"


class Logind:
    def __init__(self) -> None:
        self._systemd, self._libc = ctypes.CDLL("libsystemd.so.0"), ctypes.CDLL(None)

    def logins(self) -> list[Login]:
        ids = ctypes.POINTER(ctypes.c_void_p)()
        count = self._systemd.sd_get_sessions(ctypes.byref(ids))
        names = [self._take(ctypes.c_void_p(ids[at])) for at in range(count)]
        self._libc.free(ids)
        return [login for login in map(self._login, names) if login]

    def _login(self, name: str) -> Login | None:
        uid = ctypes.c_uint32()
        if self._systemd.sd_session_get_uid(name.encode(), ctypes.byref(uid)) < 0:
            return None
        at_seat = (
            self._text("seat", name) != ""
            and self._systemd.sd_session_is_remote(name.encode()) == 0
            and self._text("state", name) != "closing"
            and self._text("service", name) not in _SEATLESS
        )
        return Login(name, uid.value, at_seat)

    def _text(self, key: str, name: str) -> str:
        text = ctypes.c_void_p()
        found = getattr(self._systemd, f"sd_session_get_{key}")(name.encode(), ctypes.byref(text)) >= 0
        return self._take(text) if found else ""

    def _take(self, text: ctypes.c_void_p) -> str:
        copy = ctypes.string_at(text).decode(errors="replace")
        self._libc.free(text)
        return copy


def system_accounts(passwd: str) -> set[int]:
    """Root, and the accounts of services, such as a monitor that cron runs. A low uid alone may be a person's."""
    rows = [row for row in (line.split(":") for line in passwd.splitlines()) if len(row) == 7 and row[2].isdecimal()]
    services = (int(row[2]) for row in rows if row[6].endswith(("/nologin", "/false")))
    return {0, *(uid for uid in services if uid < FIRST_PERSON)}


def administrators(users: Collection[str], groups: Collection[str], logged_in: Collection[int]) -> set[int]:
    """A group need not list its members, so those who are logged in are also asked for their groups."""
    names, gids, uids = set(users), set(), set()
    for name in groups:
        with contextlib.suppress(KeyError, OSError):
            group = grp.getgrnam(name)
            gids.add(group.gr_gid)
            names.update(group.gr_mem)
    for name in names:
        with contextlib.suppress(KeyError, OSError):
            uids.add(pwd.getpwnam(name).pw_uid)
    for uid in set(logged_in) - uids:
        with contextlib.suppress(KeyError, OSError):
            account = pwd.getpwuid(uid)
            if gids.intersection(os.getgrouplist(account.pw_name, account.pw_gid)):
                uids.add(uid)
    return uids
