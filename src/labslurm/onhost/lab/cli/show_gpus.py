"""`lab gpus`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence

from .. import site, slurm, snapshot, words
from ..cards import Cards, Holder, cards_of
from . import terminal


def gpus(options: Namespace) -> int:
    now = snapshot.take(slurm.run, with_waiting=False)
    rows = cards_of(now, site.load())
    if options.json:
        terminal.say_json({"gpus": [as_json(row) for row in rows]})
    else:
        terminal.say(*as_text(rows, now.taken))
    return 0


def as_json(row: Cards) -> dict[str, object]:
    holders = [{"job": it.job, "user": it.user, "gpus": it.gpus, "until": terminal.iso(it.until)} for it in row.holders]
    return {
        "node": row.node,
        "type": row.type,
        "total": row.total,
        "free": row.free,
        "used": row.used,
        "memory_mib": row.memory_mb,
        "unavailable": row.obstacle or None,
        "holders": holders,
    }


def as_text(rows: Sequence[Cards], now: float) -> list[str]:
    if not rows:
        return ["Slurm shows no node with a GPU."]
    lines = [("NODE", "TYPE", "MEMORY", "FREE", "")]
    for row in rows:
        first, *others = _remarks(row, now) or [""]
        memory = words.size(row.memory_mb) if row.memory_mb else ""
        lines += [
            (row.node, row.type, memory, f"{row.free} of {row.total}", first),
            *(("",) * 4 + (it,) for it in others),
        ]
    free = sum(row.free for row in rows)
    hint = "`lab run -- COMMAND` or `lab shell` takes one." if free else "`lab run -- COMMAND` joins the queue."
    return [*terminal.table(lines), "", f"{free} of {sum(row.total for row in rows)} free. {hint}"]


def _remarks(row: Cards, now: float) -> list[str]:
    hidden = row.used - sum(it.gpus for it in row.holders)
    return [
        *([f"the node is {row.obstacle}"] if row.obstacle else ()),
        *(_holding(it, now) for it in row.holders),
        *([f"other users hold {hidden}"] if hidden > 0 else ()),
        *(["the node is asleep, and a job wakes it"] if row.asleep and row.free else ()),
        *([f"only for the group {words.listed(row.groups, joint='or')}"] if row.groups else ()),
    ]


def _holding(holder: Holder, now: float) -> str:
    until = f"until {words.clock(holder.until, now)} at the latest" if holder.until else "with no time limit"
    return f"{holder.user} holds {holder.gpus} {until} (job {holder.job})"
