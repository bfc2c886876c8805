"""`lab gpus`."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Sequence

from .. import reserved, site, snapshot, words
from ..cards import Cards, Holder, cards_of
from ..snapshot import Snapshot
from . import terminal


def gpus(options: Namespace) -> int:
    now = snapshot.take_here(with_waiting=False).seen_by(terminal.user_name())
    rows = cards_of(now, site.load())
    if options.json:
        terminal.say_json({"gpus": [as_json(row) for row in rows]})
    else:
        terminal.say(*as_text(rows, now))
    return 0


def as_json(row: Cards) -> dict[str, object]:
    holders = [
        {
            "job": it.job,
            "user": it.user,
            "gpus": it.gpus,
            "until": terminal.iso(it.until),
            "shards": it.shards,
            "borrowed": it.is_borrower,
        }
        for it in row.holders
    ]
    return {
        "node": row.node,
        "type": row.type,
        "total": row.total,
        "free": row.free,
        "used": row.used,
        "memory_mib": row.memory_mb,
        "unavailable": row.obstacle or None,
        "holders": holders,
        "owner": row.owner or None,
        "access": row.access,
        "shards_per_card": row.shards_per_card,
        "free_shards": row.free_shards,
        "reservations": [it.name for it in row.reservations],
    }


def as_text(rows: Sequence[Cards], now: Snapshot) -> list[str]:
    if not rows:
        return ["Slurm shows no node with a GPU."]
    has_shards = any(row.shards_per_card for row in rows)
    lines = [["NODE", "TYPE", "MEMORY", "FREE", *["FREE SHARDS"] * has_shards, ""]]
    for row in rows:
        first, *others = [*_terms(row, now), *_remarks(row, now.taken)] or [""]
        memory = words.size(row.memory_mb) if row.memory_mb else ""
        shards = f"{row.free_shards} of {row.total * row.shards_per_card}" if row.shards_per_card else ""
        cells = [row.node, row.type, memory, f"{row.free} of {row.total}", *[shards] * has_shards]
        lines += [[*cells, first], *([""] * len(cells) + [it] for it in others)]
    return [*terminal.table(lines), "", *_totals(rows)]


def _totals(rows: Sequence[Cards]) -> list[str]:
    mine = [row for row in rows if row.access in ("open", "own")]
    free, lent = sum(row.free for row in mine), sum(row.lent for row in mine if row.access == "own")
    spare = sum(row.free for row in rows if row.access == "borrow")
    shards = sum(row.free_shards for row in mine)
    hint = "`lab run -- COMMAND` or `lab shell` takes one." if free else "`lab run -- COMMAND` joins the queue."
    lines = [f"{free} of {sum(row.total for row in mine)} free{' for you' * (len(mine) < len(rows))}. {hint}"]
    if lent:
        lines.append(f"Your team has lent {words.cards(lent)}, which your jobs take back.")
    if spare:
        lines.append(
            f"With --spare you can borrow {spare} more. Such a job is stopped and requeued when the owner needs them."
        )
    if shards:
        lines.append(f"{words.shards(shards)} free: --shards 1 takes a part of a card, whose memory is not fenced.")
    return lines


def _terms(row: Cards, now: Snapshot) -> Iterator[str]:
    """On which the viewer can have them."""
    if row.access == "forbidden":
        yield f"not for the team {now.viewer.account}"
    elif row.access == "borrow":
        yield f"belongs to {row.owner}: borrow with --spare"
    elif row.access == "own":
        yield "your team's" if row.owner == now.viewer.account else f"your team's, with --partition {row.owner}"
    for it in row.reservations:
        is_mine, until = reserved.is_open_to(it, now.viewer), words.clock(it.ends, now.taken)
        if is_mine or it.name not in row.obstacle:
            yield f"{it.gpus.get(row.type, row.total)} reserved{' for you' * is_mine} ({it.name}) until {until}"


def _remarks(row: Cards, now: float) -> list[str]:
    hidden = row.used - len(row.split) - sum(it.gpus for it in row.holders)
    hidden_shards = sum(row.split) - sum(it.shards for it in row.holders)
    return [
        *([f"the node is {row.obstacle}"] if row.obstacle else ()),
        *(_holding(it, now) for it in row.holders),
        *([f"other users hold {hidden}"] if hidden > 0 else ()),
        *([f"other users hold {words.shards(hidden_shards)}"] if hidden_shards > 0 else ()),
        *(["the node is asleep, and a job wakes it"] if row.asleep and row.free else ()),
        *([f"only for the group {words.listed(row.groups, joint='or')}"] if row.groups else ()),
    ]


def _holding(holder: Holder, now: float) -> str:
    until = f"until {words.clock(holder.until, now)} at the latest" if holder.until else "with no time limit"
    amount = words.shards(holder.shards) if holder.shards else holder.gpus
    return f"{holder.user} {'borrows' if holder.is_borrower else 'holds'} {amount} {until} (job {holder.job})"
