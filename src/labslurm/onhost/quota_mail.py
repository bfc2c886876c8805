"""mail-quotas CLUSTER FOLDER...: warn the users who are near a quota or at it. Written by labslurm."""

from __future__ import annotations

import json
import pwd
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from . import mail, quota_usage
from .quota_keeper import replace
from .quota_usage import Usage, Use, amount, is_full, is_near

TOLD = Path("/var/lib/labslurm-quota-mail/told.json")
# A user whose checkpoints come and go around the mark is not told each time.
_QUIET_SECONDS = 86400
_COVERED_BY = {None: (), "spared": ("spared",), "near": ("near",), "full": ("near", "full")}


def level_of(use: Use, warn_percent: int) -> str | None:
    if use.by_hand or not is_near(use.used, use.limit, warn_percent):
        return None
    return "spared" if use.starts else "full" if is_full(use) else "near"


def compose(level: str, use: Use, folder: str, cluster: str) -> tuple[str, str]:
    start = time.strftime("%a %d %b at %H:%M", time.localtime(use.starts))
    subject, outlook = {
        "spared": (f"A quota in {folder} starts on {start}", f"From {start}, writes beyond that limit fail."),
        "near": (f"Your quota in {folder} is nearly used up", "At the limit, writes fail."),
        "full": (f"Your quota in {folder} is used up", 'Writes now fail with "Disk quota exceeded".'),
    }[level]
    lines = [
        f"You keep {amount(use.used)} in {folder} on {cluster}, and your limit is {amount(use.limit)}.",
        f"{outlook} That includes your jobs' output and checkpoints.",
        "",
        "`lab quota` shows your biggest folders. Delete or move what you can, or ask the administrator for more.",
    ]
    return f"[{cluster}] {subject}", "\n".join(lines) + "\n"


def warn(usage: Usage, told: dict[str, dict[str, int]], now: int, send: Callable[[int, str, Use], bool]) -> None:
    """`told` has when each uid heard of each level. A level is told again only after the user has been below it."""
    for uid, use in usage.users.items():
        level = level_of(use, usage.warn_percent)
        reached = _COVERED_BY[level]
        heard = {it: at for it, at in told.pop(str(uid), {}).items() if it in reached or now - at < _QUIET_SECONDS}
        try:
            if level and level not in heard and send(uid, level, use):
                heard = {**dict.fromkeys(reached, now), **heard}
        finally:
            told.update({str(uid): heard} if heard else {})


def _load_told() -> Mapping[str, dict[str, dict[str, int]]]:
    try:
        return dict(json.loads(TOLD.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def _sender(relay: mail.Relay, folder: str, cluster: str) -> Callable[[int, str, Use], bool]:
    def send(uid: int, level: str, use: Use) -> bool:
        try:
            address = mail.address_of(pwd.getpwuid(uid).pw_name, relay)
        except KeyError:
            return False
        try:
            if address:
                mail.send(relay, [address], *compose(level, use, folder, cluster))
        except mail.MailError as error:
            if not error.of_message:
                raise
            print(error)
            return error.permanent
        return address is not None

    return send


def main() -> int:
    cluster, *folders = sys.argv[1:]
    before = _load_told()
    told = {folder: dict(before.get(folder, {})) for folder in folders}
    try:
        relay = mail.load()
        for folder in folders:
            if relay and (usage := quota_usage.load(folder)):
                warn(usage, told[folder], int(time.time()), _sender(relay, folder, cluster))
    except mail.MailError as error:
        print(error)  # The next run tries again, and `doctor` tells of the relay.
    finally:
        if told != before:
            replace(TOLD, json.dumps(told), 0o600)
    return 0
