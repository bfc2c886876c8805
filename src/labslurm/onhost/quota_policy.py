"""Which limit each user of a file system is to have. Nothing here touches one. Written by labslurm."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .quota_kernel import Entry
from .quota_usage import Use, is_near

FIRST_PERSON = 1000
# systemd's dynamic users, and nobody, who is also root on an NFS client.
_NOT_PEOPLE = range(61184, 65536)
_DAY = 86400


class Rule(NamedTuple):
    """In bytes, where 0 is no limit."""

    limit: int = 0
    exceptions: Mapping[int, int] = {}
    warn_percent: int = 90
    grace_days: int = 0
    services: Collection[int] = ()

    def limit_of(self, uid: int) -> int:
        is_person = uid >= FIRST_PERSON and uid not in _NOT_PEOPLE and uid not in self.services
        # XFS takes root's limit as everyone's default.
        return self.exceptions.get(uid, self.limit if is_person else 0) if uid else 0


@dataclass
class Ledger:
    """What was done on one file system, so that it can be told from what a person did."""

    folder: str = ""
    limit: int = 0
    exceptions: dict[int, int] = field(default_factory=dict)
    uids: dict[str, int] = field(default_factory=dict)  # of the exceptions, for when the directory does not answer
    # Two while one replaces the other, as the ledger is saved before the kernel is told.
    ours: dict[int, list[int]] = field(default_factory=dict)
    spared_since: dict[int, int] = field(default_factory=dict)


class Decision(NamedTuple):
    ledger: Ledger
    changes: dict[int, int]
    uses: dict[int, Use]


def decide(rule: Rule, entries: Mapping[int, Entry], before: Ledger, now: int) -> Decision:
    """With the empty rule, it lifts every limit of ours."""
    ledger = Ledger(before.folder, rule.limit, dict(rule.exceptions), before.uids)
    earlier_rule, changes, uses = Rule(before.limit, before.exceptions), {}, {}
    for uid, entry in {**dict.fromkeys(rule.exceptions, Entry()), **entries}.items():
        if entry.soft or entry.hard not in (0, *before.ours.get(uid, ())):
            uses[uid] = Use(entry.used, entry.soft or entry.hard, by_hand=True)
            continue
        limit, earlier, starts = rule.limit_of(uid), earlier_rule.limit_of(uid), 0
        since = now if limit < earlier or not earlier else before.spared_since.get(uid)
        # A job that cannot write its checkpoint dies, so whoever a new limit finds near it has time to make room.
        if since is not None and is_near(entry.used, limit, rule.warn_percent) and now < since + rule.grace_days * _DAY:
            ledger.spared_since[uid], starts = since, since + rule.grace_days * _DAY
        in_force = (entry.hard and max(entry.hard, limit)) if starts else limit
        if in_force != entry.hard:
            changes[uid] = in_force
        if ours := sorted({in_force, entry.hard} - {0}):
            ledger.ours[uid] = ours
        uses[uid] = Use(entry.used, limit, starts)
    return Decision(ledger, changes, uses)
