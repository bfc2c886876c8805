"""What ran before the cards were closed, and keeps them until it ends. Written by labslurm.

A user's whole cgroup is spared, so that a training can start workers and a script its next run.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

PROC = Path("/proc")
# Longer than a shell takes between two commands.
IDLE_SECONDS = 10
_SHELLS = ("sh", "bash", "dash", "zsh", "fish", "ksh", "csh", "tcsh")
_WAITING = re.compile(r"sshd.*|sftp-server|mosh-server|tmux.*|screen|systemd|\(sd-pam\)|dbus-.*|(ssh|gpg)-agent")
_PROMPT_OPTIONS = {"-i", "-l", "-il", "-li", "--login"}

# A cgroup's path, and a uid.
Place = tuple[str, int]


def is_work(name: str, arguments: Collection[str]) -> bool:
    """False for a shell at its prompt, and for what only keeps one company."""
    return not set(arguments) <= _PROMPT_OPTIONS if name in _SHELLS else not _WAITING.fullmatch(name)


def _works(process: Path) -> bool:
    name = (process / "comm").read_text(errors="replace").strip()
    # Only a shell's, since reading the arguments of a process that is stuck in the driver can hang.
    arguments = (process / "cmdline").read_text(errors="replace").split("\0")[1:-1] if name in _SHELLS else []
    return is_work(name, arguments)


def _holds_card(process: Path, open_minors: Collection[int]) -> bool:
    for descriptor in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            card = re.fullmatch(r"/dev/nvidia([0-9]+)", os.readlink(descriptor))
            if card and int(card[1]) not in open_minors:
                return True
    return False


def _processes(cgroup: Path) -> Iterator[tuple[Path, int]]:
    """Those of a cgroup itself that are not root's, each with its real uid."""
    pids = []
    with contextlib.suppress(OSError):
        pids = (cgroup / "cgroup.procs").read_text().split()
    for process in (PROC / pid for pid in pids):
        with contextlib.suppress(OSError):
            uid = re.search(rb"^Uid:\s+(\d+)", (process / "status").read_bytes(), re.MULTILINE)
            if uid and int(uid[1]):
                yield process, int(uid[1])


class EarlierWork:
    """Kept in a file, so that a restart spares no login that has come since, and a reboot spares none."""

    def __init__(self, file: Path, root: Path, now: float) -> None:
        self._file, self._root, self._started = file, root, now
        self._boot = (PROC / "sys/kernel/random/boot_id").read_text().strip()
        self._last_busy = dict.fromkeys(self._load(), now)

    @property
    def places(self) -> list[Place]:
        return sorted(self._last_busy)

    def spare_running(self, cgroups: Collection[str], open_minors: Collection[int]) -> None:
        """The first time, all work, as it may not have reached its card yet. Later, what has got one meanwhile."""
        first_time = not self._file.exists()
        for folder in (Path(folder) for cgroup in cgroups for folder, _, _ in os.walk(self._root / cgroup)):
            for process, uid in _processes(folder):
                with contextlib.suppress(OSError):
                    if _works(process) if first_time else _holds_card(process, open_minors):
                        self._last_busy[str(folder.relative_to(self._root)), uid] = self._started
        self._save()

    def forget_ended(self, now: float) -> None:
        for cgroup, spared_uid in self.places:
            for process, uid in _processes(self._root / cgroup):
                with contextlib.suppress(OSError):
                    if uid == spared_uid and _works(process):
                        self._last_busy[cgroup, uid] = now
                        break
        busy = {place: seen for place, seen in self._last_busy.items() if now - seen < IDLE_SECONDS}
        if busy != self._last_busy:
            self._last_busy = busy
            self._save()

    def _load(self) -> list[Place]:
        try:
            return [(cgroup, uid) for cgroup, uid in json.loads(self._file.read_text())[self._boot]]
        except (OSError, ValueError, KeyError, TypeError):
            return []

    def _save(self) -> None:
        with contextlib.suppress(OSError):  # A full disk must not open the cards.
            self._file.write_text(json.dumps({self._boot: self.places}))
