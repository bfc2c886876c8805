"""keep-quotas run|once|lift|check FOLDER: keep the kernel's limits as the settings say. Written by labslurm.

ext4 has no default limit, so each user gets one as soon as the kernel counts a file of theirs. That needs no list of
users. The kernel enforces the limits, also while this is not running.
"""

from __future__ import annotations

import contextlib
import errno
import json
import os
import pwd
import sys
import tempfile
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from . import quota_kernel as kernel
from . import quota_usage
from .quota_policy import Ledger, Rule, decide
from .quota_usage import Usage

SETTINGS = Path("/etc/labslurm-quotas.json")
LEDGERS = Path("/var/lib/labslurm-quotas/ledgers.json")
PAUSE_SECONDS = 10
_TEST_UID, _TEST_LIMIT = 65533, 2**20  # systemd leaves this uid unused


def replace(path: Path, text: str, mode: int) -> None:
    """It follows no link that a user has put at `path`."""
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".labslurm-")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            os.fchmod(descriptor, mode)
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        os.replace(partial, path)
    finally:
        Path(partial).unlink(missing_ok=True)


def load_ledgers() -> dict[str, Ledger]:
    """By mount point."""
    try:
        stored = json.loads(LEDGERS.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    for ledger in stored.values():
        for key in ("exceptions", "ours", "spared_since"):
            ledger[key] = {int(uid): value for uid, value in ledger[key].items()}
    return {mount_point: Ledger(**ledger) for mount_point, ledger in stored.items()}


def inherited(folder: str) -> Ledger:
    """On a disk that has outlived its server, the limits that were ours there still are."""
    usage = quota_usage.load(folder)
    users = usage.users if usage else {}
    return Ledger(folder, ours={uid: [it.limit] for uid, it in users.items() if it.limit and not it.by_hand})


def uids_of(names: Iterable[str], known: Mapping[str, int]) -> dict[str, int]:
    found = {name: known[name] for name in names if name in known}
    for name in names:
        with contextlib.suppress(KeyError):
            found[name] = pwd.getpwnam(name).pw_uid
    return found


class Keeper:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._folders, self._services = settings.get("folders", {}), settings.get("services", ())
        self._ledgers = load_ledgers()

    def keep(self) -> list[str]:
        """Return what went wrong. One file system does not hold up another."""
        wanted = {kernel.filesystem_of(folder).mount_point: folder for folder in self._folders}
        troubles = []
        for mount_point in sorted({*wanted, *self._ledgers}):
            filesystem = kernel.filesystem_of(mount_point)
            try:
                if filesystem.mount_point == mount_point:  # Or else its ledger waits until it is mounted again.
                    self._keep(filesystem, wanted.get(mount_point))
            except OSError as error:
                troubles.append(f"{mount_point}: {error}")
        return troubles

    def _keep(self, filesystem: kernel.Filesystem, folder: str | None) -> None:
        state, ledger = kernel.state_of(filesystem), self._ledgers.get(filesystem.mount_point)
        if ledger and ledger.folder not in self._folders:
            self._withdraw(ledger.folder)
        if folder and state == "enforcing":
            self._limit(filesystem, folder, ledger or inherited(folder))
        elif folder:
            self._withdraw(folder)
        elif ledger and state in ("enforcing", "counting"):
            for uid in decide(Rule(), kernel.entries(filesystem), ledger, 0).changes:
                kernel.set_limit(filesystem, uid, 0)
            self._save({key: it for key, it in self._ledgers.items() if key != filesystem.mount_point})

    def _limit(self, filesystem: kernel.Filesystem, folder: str, before: Ledger) -> None:
        given, now = self._folders[folder], int(time.time())
        uids = uids_of(given["users"], before.uids)
        exceptions = {uid: given["users"][name] for name, uid in uids.items()}
        rule = Rule(given["limit"], exceptions, given["warn_percent"], given["grace_days"], self._services)
        ledger, changes, uses = decide(rule, kernel.entries(filesystem), before, now)
        ledger.folder, ledger.uids = folder, uids
        self._save({**self._ledgers, filesystem.mount_point: ledger})
        for uid, limit in changes.items():
            kernel.set_limit(filesystem, uid, limit)
        # Root's use changes with each writing of this very file.
        usage = Usage(now, rule.limit, rule.warn_percent, {uid: it for uid, it in uses.items() if uid})
        last = quota_usage.load(folder)
        is_current = last and last._replace(time=now) == usage and 0 <= now - last.time < quota_usage.REWRITE_SECONDS
        if not is_current and os.path.isdir(folder):
            replace(Path(folder, quota_usage.NAME), usage.encode(), 0o644)

    def _withdraw(self, folder: str) -> None:
        if quota_usage.load(folder):
            Path(folder, quota_usage.NAME).unlink()

    def _save(self, ledgers: dict[str, Ledger]) -> None:
        if ledgers != self._ledgers:
            if ledgers:
                LEDGERS.parent.mkdir(0o700, exist_ok=True)
                replace(LEDGERS, json.dumps({key: asdict(it) for key, it in ledgers.items()}), 0o600)
            else:
                LEDGERS.unlink(missing_ok=True)
            self._ledgers = ledgers


def check(folder: str) -> list[str]:
    """Write past a small limit, as an unused uid and in a file without a name."""
    filesystem = kernel.filesystem_of(folder)
    if kernel.state_of(filesystem) != "enforcing":
        return [f"{filesystem.mount_point} does not enforce quotas"]
    kernel.set_limit(filesystem, _TEST_UID, _TEST_LIMIT)
    try:
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            os.fchown(file.fileno(), _TEST_UID, -1)
            os.seteuid(_TEST_UID)
            for _ in range(64):
                file.write(bytes(_TEST_LIMIT // 16))
    except OSError as error:
        return [] if error.errno == errno.EDQUOT else [f"{folder}: {error.strerror}"]
    finally:
        os.seteuid(0)
        kernel.set_limit(filesystem, _TEST_UID, 0)
    return ["a write beyond the limit succeeded"]


def run(keeper: Keeper) -> None:
    told: list[str] = []
    while True:
        troubles = keeper.keep()
        if troubles != told:
            print("\n".join(troubles) or "The limits are kept again.", flush=True)
        told = troubles
        time.sleep(PAUSE_SECONDS)


def main() -> int:
    action = sys.argv[1]
    if action == "check":
        troubles = check(sys.argv[2])
    else:
        keeper = Keeper({} if action == "lift" else json.loads(SETTINGS.read_bytes()))
        if action == "run":
            run(keeper)
        troubles = keeper.keep()
    for trouble in troubles:
        print(trouble, file=sys.stderr)
    return 1 if troubles else 0
