"""`labslurm status`: the cluster at a glance."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from labslurm import slurm
from labslurm.checks.queue import plain_reason
from labslurm.cluster.record import Record
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import NodeState, SlurmState
from labslurm.facts.vitals import SHOW_WAITING, StuckJob, WaitingJob, parse_waiting
from labslurm.features.reservations.listing import Listed, read_reservations
from labslurm.features.updates.rolling import is_news, read_roll
from labslurm.onhost.roll_state import Roll

STATES = ("idle", "busy", "asleep", "waking", "draining", "drained", "down", "silent", "stuck")


@dataclass(frozen=True)
class Use:
    used: int = 0
    total: int = 0

    def __add__(self, other: "Use") -> "Use":
        return Use(self.used + other.used, self.total + other.total)


@dataclass(frozen=True)
class Resources:
    cpus: Use
    memory_mb: Use
    gpus: dict[str, Use]


@dataclass(frozen=True)
class NodeStatus(Resources):
    name: str
    state: str
    reason: str
    partitions: tuple[str, ...]


@dataclass(frozen=True)
class Status:
    cluster: str
    slurm_version: str
    nodes: tuple[NodeStatus, ...]
    totals: Resources
    # Counts of jobs by state, of waiting jobs by reason, and of running jobs by user.
    jobs: dict[str, int]
    waiting_for: dict[str, int]
    running_by: dict[str, int]
    # Hosts that missed a change, and nodes whose slurmd has another version, with what each lacks.
    behind: dict[str, str]
    roll: Roll | None = None  # the last one, unless all went well and it is over
    reservations: tuple[Listed, ...] = ()


def read_status(ctx: Context) -> Status:
    contact = make_contact(ctx, lock=None, only_controller=True)
    controller = ctx.pool[contact.controller]
    state = slurm.state_if_up(controller)
    if state is None:
        raise LabslurmError(f"{contact.controller}: slurmctld does not answer", "Run `labslurm doctor` to learn why.")
    waiting, roll = parse_waiting(controller.check_output(*SHOW_WAITING)), read_roll(controller)
    status = describe(contact.record, state, waiting, slurm.read_stuck(controller))
    news = roll if roll and is_news(roll, state.nodes) else None
    return replace(status, roll=news, reservations=tuple(read_reservations(controller)))


def describe(
    record: Record, state: SlurmState, waiting: Iterable[WaitingJob], stuck: Iterable[StuckJob] = ()
) -> Status:
    cleaning = {name: job for job in stuck for name in job.nodes}
    nodes = tuple(_node(node, cleaning.get(name)) for name, node in state.nodes.items())
    versions = {name: node.version for name, node in state.nodes.items() if node.version}
    version = record.build.version if record.build else max(versions.values(), default="unknown")
    behind = {name: f"has Slurm {theirs}" for name, theirs in versions.items() if theirs != version}
    behind |= {name: "missed a change" for name, host in record.hosts.items() if host.behind}
    return Status(
        cluster=record.config.cluster if record.installed else "",
        slurm_version=version,
        nodes=nodes,
        totals=total(nodes),
        jobs={"running": 0, "pending": 0, **Counter(job.state.lower() for job in state.jobs)},
        waiting_for=dict(Counter(_short(job.reason) for job in waiting).most_common()),
        running_by=dict(Counter(job.user for job in state.jobs if job.state == "RUNNING").most_common()),
        behind=behind,
    )


def total(nodes: Sequence[Resources]) -> Resources:
    types = sorted({gpu_type for node in nodes for gpu_type in node.gpus})
    return Resources(
        cpus=sum((node.cpus for node in nodes), Use()),
        memory_mb=sum((node.memory_mb for node in nodes), Use()),
        gpus={gpu_type: sum((node.gpus.get(gpu_type, Use()) for node in nodes), Use()) for gpu_type in types},
    )


def _short(reason: str) -> str:
    return "NodesOutOfService" if reason.startswith(("ReqNodeNotAvail", "Nodes required")) else reason


def _node(node: NodeState, stuck: StuckJob | None) -> NodeStatus:
    word, reason = node.word, plain_reason(node) if node.out_of_service else ""
    if stuck and word in ("idle", "busy"):
        word, reason = "stuck", f"job {stuck.id} ended {stuck.seconds} s ago, and is still being cleaned up"
    return NodeStatus(
        name=node.name,
        state=word,
        reason=reason,
        partitions=node.partitions,
        cpus=Use(node.cpus_used, node.cpus),
        memory_mb=Use(node.memory_used_mb, node.memory_mb),
        gpus={gpu_type: Use(node.gpus_used.get(gpu_type, 0), count) for gpu_type, count in node.gpus.items()},
    )
