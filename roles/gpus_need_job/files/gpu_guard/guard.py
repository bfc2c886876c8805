"""guard.py SETTINGS STATE: keep the cards closed to logins, for as long as this runs. Written by labslurm.

The kernel applies the filter, so no login waits for this program. Slurm's cgroups are elsewhere, and get none.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import select
import socket
import sys
import time
from collections.abc import Collection, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

from device_filter import assemble, attach, cgroup_root
from earlier_work import EarlierWork
from logins import Login, Logind, administrators, system_accounts

PAUSE_SECONDS = 60
PAUSE_SECONDS_WHILE_SPARING = 4
PAUSE_SECONDS_UNWATCHED = 1
LOOKUP_SECONDS = 0.5
_MOVED_TO, _CREATE, _DELETE = 0x80, 0x100, 0x200


def allowed_uids(cgroups: Collection[str], trusted: set[int], logins: Collection[Login]) -> dict[str, set[int]]:
    """A desktop's programs run all over its user's slice. That user's other logins get a second filter."""
    seated = {login.uid for login in logins if login.at_seat} - trusted
    allowed = {cgroup: trusted | seated if cgroup == "user.slice" else trusted for cgroup in cgroups}
    return {**allowed, **{login.cgroup: trusted for login in logins if login.uid in seated and not login.at_seat}}


class Filters:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._links: dict[tuple[int, bytes], int] = {}

    def id_of(self, cgroup: str) -> int | None:
        try:
            return (self._root / cgroup).stat().st_ino
        except OSError:
            return None

    def apply(self, programs: Mapping[str, bytes]) -> None:
        """The new ones are attached before the old ones go, so the cards are never open between."""
        links = {}
        for cgroup, program in programs.items():
            if (cgroup_id := self.id_of(cgroup)) is not None:
                key = (cgroup_id, program)
                with contextlib.suppress(FileNotFoundError):
                    links[key] = self._links.pop(key) if key in self._links else attach(program, self._root / cgroup)
        for link in self._links.values():
            os.close(link)
        self._links = links


class Administrators:
    """Looked up in a thread, so that a directory which does not answer holds up no desktop."""

    def __init__(self, users: Collection[str], groups: Collection[str]) -> None:
        self._users, self._groups = users, groups
        self._thread = ThreadPoolExecutor(1)
        self._lookup: Future[set[int]] | None = None
        self._known: set[int] = set()
        self.overdue = False

    def uids(self, logged_in: Collection[int]) -> set[int]:
        if self._lookup and self._lookup.done():
            self._known, self._lookup = self._lookup.result(), None
        self._lookup = self._lookup or self._thread.submit(administrators, self._users, self._groups, logged_in)
        self.overdue = not wait([self._lookup], LOOKUP_SECONDS).done
        if not self.overdue:
            self._known, self._lookup = self._lookup.result(), None
        return self._known


class Changes:
    """Tells of a login, and of a service such as cron that has started in a new cgroup."""

    def __init__(self, root: Path) -> None:
        self._libc = ctypes.CDLL(None)
        self._folders = (Path("/run/systemd/sessions"), root, root / "system.slice")
        self._events = self._libc.inotify_init1(os.O_CLOEXEC)
        self._watching = False

    def watch(self) -> None:
        """At boot, some of the folders come later. A host may also have run out of watches."""
        add, mask = self._libc.inotify_add_watch, _MOVED_TO | _CREATE | _DELETE
        self._watching = min(add(self._events, bytes(folder), mask) for folder in self._folders) >= 0

    def wait(self, seconds: float) -> None:
        if not self._watching:
            time.sleep(min(seconds, PAUSE_SECONDS_UNWATCHED))
        elif select.select([self._events], [], [], seconds)[0]:
            os.read(self._events, 2**20)


def tell_systemd(spared_uids: Collection[int]) -> None:
    but = f", but for the earlier work of uid {', '.join(map(str, sorted(spared_uids)))}" if spared_uids else ""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            message = f"READY=1\nWATCHDOG=1\nSTATUS=The cards are closed to logins{but}"
            systemd.sendto(message.encode(), f"\0{address[1:]}" if address.startswith("@") else address)


def main() -> None:
    settings, root = json.loads(Path(sys.argv[1]).read_text()), cgroup_root()
    filters, changes, logind = Filters(root), Changes(root), Logind()
    admins = Administrators(settings["users"], settings["groups"])
    earlier = EarlierWork(Path(sys.argv[2]), root, time.monotonic())
    earlier.spare_running(settings["cgroups"], settings["open_minors"])
    while True:
        changes.watch()
        logins = logind.logins()
        trusted = system_accounts(Path("/etc/passwd").read_text(errors="replace"))
        trusted |= admins.uids({login.uid for login in logins})
        spared = {(cgroup_id, uid) for cgroup, uid in earlier.places if (cgroup_id := filters.id_of(cgroup))}
        allowed = allowed_uids(settings["cgroups"], trusted, logins)
        filters.apply({cgroup: assemble(settings["open_minors"], uids, spared) for cgroup, uids in allowed.items()})
        tell_systemd({uid for _, uid in spared} - trusted)
        changes.wait(0 if admins.overdue else PAUSE_SECONDS_WHILE_SPARING if earlier.places else PAUSE_SECONDS)
        earlier.forget_ended(time.monotonic())


if __name__ == "__main__":
    main()
