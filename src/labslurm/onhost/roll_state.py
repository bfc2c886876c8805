"""A roll of updates or reboots, as the controller keeps it, and whose turn it is. Written by labslurm."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

FOLDER = "/var/lib/labslurm-roll"
# On the controller, the roll and what the administrator last asked of it. On a node, its part and the way back.
STATE, WISH = f"{FOLDER}/roll.json", f"{FOLDER}/wish"
ORDER, PREVIOUS = f"{FOLDER}/order.json", f"{FOLDER}/previous-versions"
CONTROLLER_UNIT, NODE_UNIT = "labslurm-roll.service", "labslurm-roll-node.service"
LOCK_HOLDER = "the roll of updates"
QUEUED, WAITING, UPDATING, DONE, FAILED, LEFT = "queued", "waiting", "updating", "done", "failed", "left"
RUNNING, PAUSED, CANCELLED = "running", "paused", "cancelled"


@dataclass
class Member:
    kind: str  # of its hardware and system
    gpus: int
    partition: str | None  # one in which anybody's small job may run
    stage: str = QUEUED
    detail: str = ""
    remedy: str = ""
    is_tested: bool = False
    # Those that ran there when its turn came. Short jobs may use it until these have ended.
    jobs: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.stage}{f' ({self.detail})' if self.detail else ''}"


@dataclass
class Roll:
    id: str
    command: str  # update or reboot
    author: str
    started: str
    controller: str
    record: str  # the paths of the cluster's record and lock
    lock: str
    most_gpus: int  # out at a time
    most_nodes: int
    test_job: dict[str, Any]
    members: dict[str, Member]
    state: str = RUNNING  # at its end DONE, FAILED or CANCELLED
    is_over: bool = False

    def at(self, *stages: str) -> list[str]:
        return [name for name, member in self.members.items() if member.stage in stages]

    def untried(self, held: Collection[str]) -> set[str]:
        """The kinds of which no node has passed yet. A node that somebody has drained can run no test."""
        passed = {it.kind for it in self.members.values() if it.is_tested}
        return {self.members[name].kind for name in self.at(QUEUED, WAITING, UPDATING) if name not in held} - passed

    def next_nodes(self, held: Collection[str], free_at: Mapping[str, float]) -> list[str]:
        """Of the queued nodes in `free_at`, those whose turn it is. The ones that will be empty soonest go first."""
        out, untried, chosen = self.at(WAITING, UPDATING), self.untried(held), []
        for name in sorted((it for it in self.at(QUEUED) if it in free_at), key=free_at.__getitem__):
            member, others = self.members[name], [self.members[it] for it in out if it not in held]
            is_first = member.kind in untried and name not in held and all(it.kind != member.kind for it in others)
            fits = len(others) < self.most_nodes and member.gpus + sum(it.gpus for it in others) <= self.most_gpus
            if (is_first or not untried) and (fits or not others):
                chosen.append(name)
                out.append(name)
        return chosen

    def may_update(self, name: str, held: Collection[str]) -> bool:
        """Until every kind has passed, one node at a time is at risk."""
        return not self.untried(held) or not (self.at(UPDATING) or name in held)

    @property
    def summary(self) -> str:
        counts = f"{len(self.at(DONE))} of {len(self.members)} nodes are done"
        words = {RUNNING: "is under way", PAUSED: "is paused", CANCELLED: "was cancelled", DONE: "has ended"}
        return f"the {self.command} {words.get(self.state, 'has failed')}, and {counts}"

    def encode(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()


def parse_roll(content: bytes) -> Roll:
    fields = json.loads(content)
    return Roll(**{**fields, "members": {name: Member(**it) for name, it in fields["members"].items()}})


def write(path: str, content: bytes) -> None:
    """Whole and on the disk, since a reboot may follow at once."""
    with open(f"{path}.new", "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.new", path)
