"""Nodes and jobs as the running controller sees them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from labslurm.errors import InputError
from labslurm.hostlist import expand

OUR_REASON = "labslurm: "
SHOW_NODES = ("scontrol", "--all", "--details", "show", "nodes")
_JOB_FIELDS = (
    *("JobArrayID", "UserName", "State", "Partition", "NodeList", "ReqNodes", "TimeLeft"),
    *("tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket"),
)
SHOW_JOBS = ("squeue", "--all", "--noheader", "--Format", ",".join(f"{name}:|" for name in _JOB_FIELDS))
# --Format has no name for this field, and --format has no letter for most of those above.
SHOW_EXCLUSIONS = ("squeue", "--all", "--noheader", "--format", "%i|%x")
SHOW_PARTITIONS = ("sinfo", "--all", "--noheader", "--format", "%R|%a")
_SHARDS = re.compile(r"(?:^|,)(?:gres[:/])?shard(?::([\w.-]*[A-Za-z][\w.-]*))?(?:[:=](\d{1,9}))?(?=,|$)")
# Why Slurm sets a node down. From 23.02 it adds this to the reason that the node has, and signs the whole as its own.
_DOWN = "Not responding|ResumeTimeout reached|reboot issued|reboot complete|reboot timed out"
_ADDED = re.compile(rf"(?: : ({_DOWN}))+$")
# Why slurmctld drains a node.
_DRAINED = re.compile(
    r"Low (RealMemory|CPUs|TmpDisk|socket\*core\*thread count)\b.*|gres/\S+ (count|type) .*|Duplicate jobid"
    r"|(Prolog|Epilog|Job env setup) error|Prolog/Epilog failure|Node unexpectedly rebooted"
)


@dataclass(frozen=True)
class NodeState:
    name: str
    states: frozenset[str]
    reason: str = ""
    reason_by: str = ""
    version: str | None = None
    started: str | None = None
    cpus: int = 0
    cpus_used: int = 0
    memory_mb: int = 0
    memory_used_mb: int = 0
    gpus: Mapping[str, int] = field(default_factory=dict)
    gpus_used: Mapping[str, int] = field(default_factory=dict)  # whole or by shards
    shards_left: Mapping[str, int] = field(default_factory=dict)  # on the cards that are in use by shards
    partitions: tuple[str, ...] = ()
    owned: bool = False  # by one user's --exclusive=user job, or by one label's

    def has_free_shard(self, gpu_type: str) -> bool:
        return bool(self.shards_left.get(gpu_type)) or self.gpus.get(gpu_type, 0) > self.gpus_used.get(gpu_type, 0)

    @property
    def registered(self) -> bool:
        return self.started is not None and not self.states & {"UNKNOWN", "NOT_RESPONDING", "INVALID_REG"}

    @property
    def unknown(self) -> bool:
        """Not heard from since slurmctld started. With a job on some of its cores, it is shown as MIXED."""
        return "UNKNOWN" in self.states or ("MIXED" in self.states and self.started is None and not self.asleep)

    @property
    def asleep(self) -> bool:
        return bool(self.states & {"POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"}) and "DOWN" not in self.states

    @property
    def wakes_for_job(self) -> bool:
        return self.cpus_used > 0 and bool(self.states & {"POWERED_DOWN", "POWERING_UP"})

    @property
    def out_of_service(self) -> bool:
        return bool(self.states & {"DRAIN", "DOWN", "FAIL"})

    @property
    def word(self) -> str:
        if self.out_of_service:
            return "down" if "DOWN" in self.states else "draining" if self.cpus_used else "drained"
        if self.asleep:
            return "waking" if "POWERING_UP" in self.states else "asleep"
        return "silent" if not self.registered else "busy" if self.cpus_used else "idle"

    @property
    def held_by_us(self) -> bool:
        return self.out_of_service and self.reason.startswith(OUR_REASON)

    @property
    def held_by_person(self) -> bool:
        return self.out_of_service and not self.held_by_us and self.reason_by != "slurm"


@dataclass(frozen=True)
class Job:
    id: str
    user: str
    state: str
    partitions: tuple[str, ...]
    nodes: tuple[str, ...]
    named_nodes: tuple[str, ...]  # with --nodelist or --exclude
    time_left: str
    gpu_types: tuple[str, ...]
    wants_gpus: bool = False
    wanted_nodes: tuple[str, ...] = ()  # with --nodelist
    shards: tuple[tuple[str, int], ...] = ()  # each type that it asks for, or "" for any, and how many

    def __str__(self) -> str:
        left = f", {self.time_left} left" if self.nodes and self.time_left[:1].isdigit() else ""
        return f"job {self.id} of {self.user} ({self.state.lower()}{left})"


@dataclass(frozen=True)
class SlurmState:
    nodes: Mapping[str, NodeState]
    jobs: tuple[Job, ...]

    def jobs_on(self, nodes: Collection[str]) -> list[Job]:
        return [job for job in self.jobs if any(node in nodes for node in job.nodes)]


def parse_nodes(text: str) -> dict[str, NodeState]:
    # An empty line parts two nodes. A comment is printed with its line breaks, and can start a line with anything.
    nodes = [_node(block) for block in re.split(r"(?:\A|\n\n)\n*(?=NodeName=)", text)[1:]]
    return {node.name: node for node in nodes}


def _node(block: str) -> NodeState:
    # A reason or a comment is free text, and can look like anything.
    facts = re.split(r"^\s+(?:Reason|Comment|Extra)=", block, maxsplit=1, flags=re.MULTILINE)[0]
    values = dict(re.findall(r"(?<!\S)(\w+)=(\S*)", facts))
    free_text = re.split(r"^\s+(?:Comment|Extra)=", block, maxsplit=1, flags=re.MULTILINE)[0]
    reason = re.search(r"^\s+Reason=(.*?)(?: \[([^\s@]+)@[^\]]*\])?\s*$", free_text, re.MULTILINE)
    states = frozenset(values.get("State", "UNKNOWN").replace("*", "+NOT_RESPONDING").split("+"))
    why, by = _first_reason(reason[1], reason[2] or "", states) if reason else ("", "")
    whole, shared = _gpu_counts(values.get("GresUsed", "")), _shared_cards(values.get("GresUsed", ""))
    return NodeState(
        name=values["NodeName"],
        states=states,
        reason=why,
        reason_by=by,
        version=values.get("Version"),
        started=None if values.get("SlurmdStartTime", "None") == "None" else values["SlurmdStartTime"],
        cpus=int(values.get("CPUTot", 0)),
        cpus_used=int(values.get("CPUAlloc", 0)),
        memory_mb=int(values.get("RealMemory", 0)),
        memory_used_mb=int(values.get("AllocMem", 0)),
        gpus=_gpu_counts(values.get("Gres", "")),
        gpus_used=whole | {name: whole.get(name, 0) + len(left) for name, left in shared.items()},
        shards_left={name: sum(left) for name, left in shared.items()},
        partitions=tuple(filter(None, values.get("Partitions", "").split(","))),
        owned=any(values.get(key, "N/A") != "N/A" for key in ("Owner", "MCS_label")),
    )


def _first_reason(text: str, signer: str, states: Collection[str]) -> tuple[str, str]:
    """The reason without what Slurm has added, and its author. Words that are not Slurm's own are somebody's."""
    added = _ADDED.search(text)
    if added is None:
        return text, signer
    first = text[: added.start()]
    if re.fullmatch(_DOWN, first) and "DRAIN" not in states and "FAIL" not in states:
        return added[1], signer
    return first, "" if signer == "slurm" and not _DRAINED.fullmatch(first) else signer


def _gpu_counts(gres: str) -> dict[str, int]:
    found = re.findall(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?=$|[,(])", gres)
    return {gpu_type or "gpu": int(count) for gpu_type, count in found}


def _shared_cards(gres_used: str) -> dict[str, list[int]]:
    """By type, the shards that are left on each card of which a job has some. Slurm writes `shard:t4:3(3/4,0/4)`."""
    return {
        gpu_type: [int(total) - int(used) for used, total in re.findall(r"(\d+)/(\d+)", cards) if int(used)]
        for gpu_type, cards in re.findall(r"(?:^|,)shard:([^:,(]+):[1-9]\d*\(([\d/,]+)\)", gres_used)
    }


def parse_partitions(text: str) -> dict[str, str]:
    """The state of each: up, down, drain or inact."""
    return dict(line.partition("|")[::2] for line in text.splitlines())


def _time_left(shown: str) -> str:
    """Backfill gives a year to a job that has no limit. Nobody asks for ten months, so that much means none."""
    return "UNLIMITED" if re.match(r"3[0-6]\d-", shown) else shown


def parse_jobs(text: str, exclusions: str = "") -> tuple[Job, ...]:
    excluded = dict(line.partition("|")[::2] for line in exclusions.splitlines())
    rows = [line.split("|") for line in text.splitlines()]
    return tuple(
        Job(
            id=row[0],
            user=row[1],
            state=row[2],
            partitions=tuple(row[3].split(",")),
            nodes=_names(row[4]),
            named_nodes=_asked_for(row[5]) + _asked_for(excluded.get(row[0], "")),
            time_left=_time_left(row[6]),
            gpu_types=tuple(re.findall(r"gpu:([\w.-]*[A-Za-z][\w.-]*|\d+(?=:))", ",".join(row[7:]))),
            wants_gpus=bool(re.search("gpu|shard", "".join(row[7:]))),
            wanted_nodes=_asked_for(row[5]),
            shards=tuple((name, int(count or 1)) for name, count in _SHARDS.findall(",".join(row[7:]))),
        )
        for row in rows
        if len(row) >= len(_JOB_FIELDS)
    )


def _asked_for(host_list: str) -> tuple[str, ...]:
    """A user wrote this list, and must not be able to stop every command with it."""
    try:
        return _names(host_list)
    except InputError:
        return ()


def _names(host_list: str) -> tuple[str, ...]:
    return () if host_list == "(null)" else tuple(expand(host_list))
