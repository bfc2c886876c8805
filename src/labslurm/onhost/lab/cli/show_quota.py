"""`lab quota`."""

from __future__ import annotations

import os
import pwd
import time
from argparse import Namespace
from collections.abc import Mapping

from ... import quota_usage
from ...quota_usage import Usage, Use, amount
from .. import folder_sizes, site, words
from ..errors import UsageError
from . import terminal

_SECONDS = 10
_MOST_SHOWN = 10


def quota(options: Namespace) -> int:
    uid, now = os.getuid(), time.time()
    usages = {folder: quota_usage.load(folder) for folder in site.load().quota_folders}
    if not options.json:
        lines = [line for folder, usage in usages.items() for line in describe(folder, usage, uid, now)]
        terminal.say(*(lines or ["The cluster sets no quota."]))
    if options.folder:
        try:
            sizes = folder_sizes.measure(folder_sizes.entries_of(os.path.abspath(options.folder)), None)
        except OSError as error:
            raise UsageError(
                f"{options.folder} cannot be listed: {error.strerror}", "Name a folder of yours."
            ) from None
    else:
        home = pwd.getpwuid(uid).pw_dir
        paths = [path for folder in usages or [home] for path in folder_sizes.own_entries(folder, home, uid)]
        sizes = folder_sizes.measure(paths, _SECONDS)
    if options.json:
        quotas = [as_json(folder, usage, uid) for folder, usage in usages.items()]
        terminal.say_json({"quotas": quotas, "biggest": [{"path": it, "bytes": sizes[it]} for it in biggest(sizes)]})
    elif biggest(sizes):
        terminal.say("", *list_sizes(sizes))
    return 0


def use_of(usage: Usage, uid: int) -> Use:
    return usage.users.get(uid, Use(0, usage.limit if uid else 0))


def as_json(folder: str, usage: Usage | None, uid: int) -> dict[str, object]:
    use = use_of(usage, uid) if usage else None
    return {
        "folder": folder,
        "used_bytes": use.used if use else None,
        "limit_bytes": (use.limit or None) if use else None,
        "limit_starts": terminal.iso(use.starts) if use else None,
        "as_of": terminal.iso(usage.time) if usage else None,
    }


def describe(folder: str, usage: Usage | None, uid: int, now: float) -> list[str]:
    if usage is None:
        return [f"{folder}: its quota is not in force, or this host cannot see it."]
    use = use_of(usage, uid)
    if not use.limit:
        return [f"{folder}: {f'{amount(use.used)} used, and ' if uid else ''}no limit for you."]
    lines = [f"{folder}: {amount(use.used)} of {amount(use.limit)} used ({round(100 * use.used / use.limit)}%)."]
    if use.starts:
        lines.append(f"  Writes beyond the limit fail from {words.clock(use.starts, now)}.")
    elif quota_usage.is_full(use):
        lines.append('  Writes fail with "Disk quota exceeded", also in your jobs. Delete or move something.')
    if now - usage.time > 2 * quota_usage.REWRITE_SECONDS:
        lines.append(f"  That was {words.span(now - usage.time)} ago. Tell the administrator that it is out of date.")
    return lines


def biggest(sizes: Mapping[str, int | None]) -> list[str]:
    unmeasured = [path for path, size in sizes.items() if size is None]
    return [*unmeasured[:_MOST_SHOWN], *[path for path, size in sizes.items() if size][:_MOST_SHOWN]]


def list_sizes(sizes: Mapping[str, int | None]) -> list[str]:
    lines = [f"  {amount(size) if (size := sizes[path]) else '?':>7}  {path}" for path in biggest(sizes)]
    hint = "? takes long to measure. " if None in sizes.values() else ""
    return ["Biggest:", *lines, "", f"{hint}`lab quota FOLDER` measures what is in one."]
