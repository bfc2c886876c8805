"""Slurm's nodes and queue as gauges. Written by labslurm."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .check_gpus import DOWN, run
from .textfile import Gauge

_NODE_FIELDS = ("NodeList", "PartitionName", "StateComplete", "CPUsState", "Gres", "GresUsed", "User", "Reason")
SHOW_NODES = ["sinfo", "--all", "--noheader", "--Node", "--Format", ",".join(f"{it}:|" for it in _NODE_FIELDS)]
# Nothing here is a user's free text.
_JOB_FIELDS = ("State", "Partition", "ReqNodes", "tres-per-node", "tres-per-job", "Reason")
SHOW_JOBS = ["squeue", "--all", "--noheader", "--Format", ",".join(f"{it}:|" for it in _JOB_FIELDS)]
SECONDS = 30
_OURS, _POWERING_OFF = "labslurm: ", "labslurm: powering off"
# What slurmctld itself drains a node for.
_SLURMS_OWN = (
    rf"{DOWN}|Low (RealMemory|CPUs|TmpDisk|socket\*core).*|gres/\S+ (count|type) .*|Duplicate jobid"
    "|(Prolog|Epilog|Job env setup) error|Prolog/Epilog failure|Node unexpectedly rebooted"
)
_FOR_ROOM = ("Resources", "Priority", "PartitionDown", "PartitionInactive")


@dataclass(frozen=True)
class Node:
    name: str
    partitions: frozenset[str]
    flags: frozenset[str]
    cpus_used: int
    cpus: int
    gpus: dict[str, int]
    gpus_used: dict[str, int]
    signer: str
    full_reason: str

    @property
    def out_of_service(self) -> bool:
        return bool(self.flags & {"down", "drain", "fail"})

    @property
    def reason(self) -> str:
        """Without what Slurm has added since."""
        return re.sub(rf"( : ({DOWN}))+$", "", self.full_reason)

    @property
    def asleep(self) -> bool:
        powered = bool(self.flags & {"powered_down", "powering_down", "powering_up"})
        return "down" not in self.flags and (powered or self.reason.startswith(_POWERING_OFF))

    @property
    def held_by_person(self) -> bool:
        if not self.out_of_service or self.reason.startswith(_OURS):
            return False
        # As Slurm adds to a reason, it signs the whole as its own.
        was_added_to = self.reason != self.full_reason
        return self.signer != "slurm" or (was_added_to and not re.fullmatch(_SLURMS_OWN, self.reason))

    @property
    def state(self) -> str:
        """The words of `labslurm status`."""
        if self.out_of_service:
            return "down" if "down" in self.flags else "draining" if self.cpus_used else "drained"
        if self.asleep:
            return "waking" if "powering_up" in self.flags else "asleep"
        if self.flags & {"unknown", "not_responding", "invalid_reg"}:
            return "silent"
        return "busy" if self.cpus_used else "idle"

    def free(self, gpu_type: str | None) -> int:
        return sum(count - self.gpus_used.get(it, 0) for it, count in self.gpus.items() if gpu_type in (None, it))


def _gpu_counts(gres: str) -> dict[str, int]:
    return {kind or "gpu": int(count) for kind, count in re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?=$|[,(])", gres)}


def _gpus_in_use(gres_used: str) -> dict[str, int]:
    """Slurm does not count a card of which jobs have shards, as in `shard:t4:3(3/4,0/4)`. No job can have it whole."""
    used = _gpu_counts(gres_used)
    for kind, cards in re.findall(r"(?:^|,)shard:([^:,(]+):\d+\(([\d/,]+)\)", gres_used):
        used[kind] = used.get(kind, 0) + sum(not card.startswith("0/") for card in cards.split(","))
    return used


def parse_nodes(text: str) -> list[Node]:
    """sinfo has a line for each node in each partition."""
    rows = [line.removesuffix("|").split("|", len(_NODE_FIELDS) - 1) for line in text.splitlines()]
    rows = [row for row in rows if len(row) == len(_NODE_FIELDS) and re.fullmatch(r"\d+/\d+/\d+/\d+", row[3])]
    partitions: dict[str, set[str]] = {}
    for name, partition, *_ in rows:
        partitions.setdefault(name, set()).add(partition)
    return [
        Node(
            name,
            frozenset(partitions[name]),
            frozenset(state.lower().replace("*", "+not_responding").split("+")),
            int(cpus.split("/")[0]),
            int(cpus.split("/")[3]),
            _gpu_counts(gres),
            _gpus_in_use(used),
            signer.partition("(")[0],
            "" if reason == "none" else reason,
        )
        for name, _, state, cpus, gres, used, signer, reason in {row[0]: row for row in rows}.values()
    ]


def node_gauges(listed: Iterable[Node]) -> Iterator[Gauge]:
    for node in listed:
        labels = {"node": node.name}
        yield Gauge("node_state", 1, {**labels, "state": node.state})
        yield Gauge("cpus_allocated", node.cpus_used, labels)
        yield Gauge("cpus_configured", node.cpus, labels)
        for gpu_type, count in node.gpus.items():
            yield Gauge("gpus_allocated", node.gpus_used.get(gpu_type, 0), {**labels, "type": gpu_type})
            yield Gauge("gpus_configured", count, {**labels, "type": gpu_type})
        if node.asleep or node.held_by_person:
            yield Gauge("node_excused", 1, labels)
        elif node.state in ("down", "silent"):
            yield Gauge("node_down", 1, labels)
        elif node.out_of_service:
            yield Gauge("node_drained", 1, {**labels, "reason": node.reason.removeprefix(_OURS)})


def queue_gauges(text: str, listed: Sequence[Node]) -> Iterator[Gauge]:
    rows = [row for line in text.splitlines() if len(row := line.split("|")) > len(_JOB_FIELDS)]
    waiting = [row for row in rows if row[0] == "PENDING"]
    for state, count in {"running": 0, "pending": 0, **Counter(row[0].lower() for row in rows)}.items():
        yield Gauge("jobs", count, {"state": state})
    # Some reasons go on to name nodes.
    reasons = (row[5] if row[5].isalpha() else "Other" for row in waiting)
    for reason, count in Counter(reasons).items():
        yield Gauge("jobs_pending", count, {"reason": reason})
    wishes = {(row[1], row[2], ",".join(row[3:5])) for row in waiting if row[5] in _FOR_ROOM}
    for node in listed:
        if node.state in ("idle", "busy") and any(_would_fit(node, *wish) for wish in wishes):
            yield Gauge("gpus_free_and_wanted", node.free(None), {"node": node.name})


def _would_fit(node: Node, partitions: str, named_nodes: str, tres: str) -> bool:
    """Going by its cards alone. A job that names several nodes is left out."""
    wanted = re.search(r"gres[:/]gpu(?::([\w.-]*[A-Za-z][\w.-]*|\d+(?=[:=])))?(?:[:=](\d+))?", tres)
    if not wanted or named_nodes not in ("", node.name) or node.partitions.isdisjoint(partitions.split(",")):
        return False
    return 0 < int(wanted[2] or 1) <= node.free(wanted[1])


def nodes() -> Iterator[Gauge]:
    code, text = run(SHOW_NODES, SECONDS)
    yield Gauge("up", code == 0)
    yield from node_gauges(parse_nodes(text) if code == 0 else ())


def queue() -> Iterator[Gauge]:
    code, jobs = run(SHOW_JOBS, SECONDS)
    if code == 0:
        yield from queue_gauges(jobs, parse_nodes(run(SHOW_NODES, SECONDS)[1]))
