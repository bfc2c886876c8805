"""The test jobs, and what their output shows."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from labslurm.cluster.model import Cluster, Node
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import NodeState, SlurmState
from labslurm.hostlist import fold

JOB_MB = 128
RUNS_JOBS, NO_ROOM = "runs jobs", "busy with other jobs"
HELLO_JOB = 'echo "hello $SLURMD_NODENAME $(id -u)"'
# A cgroup's refusal is EPERM. Whether the driver then serves the card is for nvidia-smi to say.
CARDS_JOB = """
for device in /dev/nvidia[0-9]* /dev/nvidia-caps/nvidia-cap*; do
  case $( (exec 3<"$device") 2>&1) in
    *"Operation not permitted"*) echo "closed $device" ;;
    *"No such file"*) ;;
    *"Permission denied"*) echo "forbidden $device" ;;
    *) echo "open $device" ;;
  esac
done
[ -z "$SLURM_STEP_GPUS" ] || timeout 30 nvidia-smi -q -x | grep -a -e '<uuid>' -e '^[^[:space:]<]'
true
"""
GIVEN_CARDS_JOB = 'echo "given $CUDA_VISIBLE_DEVICES"; timeout 30 nvidia-smi -q -x | grep -a "<uuid>"; true'


@dataclass(frozen=True)
class TestResult:
    claim: str
    hosts: tuple[str, ...]
    result: Literal["passed", "failed", "not tested"]
    detail: str = ""


def with_room(cluster: Cluster, state: SlurmState) -> set[str]:
    """For a test job. Beside a job of a partition that oversubscribes, Slurm starts none of another partition."""
    sharing = {partition.name for partition in cluster.partitions if partition.oversubscribes}
    closed = {name for job in state.jobs if sharing.intersection(job.partitions) for name in job.nodes}
    known = (node for node in cluster.nodes if node.name in state.nodes)
    return {node.name for node in known if _has_room(node, state.nodes[node.name])} - closed


def _has_room(node: Node, state: NodeState) -> bool:
    """For a job without a GPU, which cannot have the cores that are kept for idle cards."""
    kept = node.cpus_kept_per_gpu * (len(node.offered) - sum(state.gpus_used.values()))
    has_memory = node.job_memory - state.memory_used_mb >= JOB_MB
    return state.cpus_used + kept < node.job_cpus and has_memory and not state.owned


def without_room(tests: Iterable[TestResult]) -> set[str]:
    """The nodes that ran no test job, as they were full."""
    return {name for test in tests if (test.claim, test.detail) == (RUNS_JOBS, NO_ROOM) for name in test.hosts}


def still_to_test(tests: Iterable[TestResult]) -> set[str]:
    """The nodes that were full or drained. What a later run could not test either keeps no node from being verified."""
    put_off = (test for test in tests if test.result != "passed" and test.detail.startswith((NO_ROOM, "drained:")))
    return {name for test in put_off for name in test.hosts}


def judge_cards(node: Node, gpu_type: str | None, count: int, output: str) -> str | None:
    """What is wrong with the cards that a job could reach, given that it asked for `count` of this type."""
    listed = {device for gpu in node.gpus for device in gpu.devices}

    def found(state: str) -> list[str]:
        """The driver has other files in /dev/nvidia-caps than those of MIG instances."""
        devices = re.findall(rf"^{state} (\S+)$", output, re.MULTILINE)
        return [device for device in devices if device in listed or re.fullmatch(r"/dev/nvidia\d+", device)]

    if forbidden := found("forbidden"):
        return f"an ordinary user may not open {', '.join(forbidden)}"
    opened = set(found("open"))
    own = [gpu for gpu in node.offered if gpu.type == gpu_type and opened.issuperset(gpu.devices)]
    if len(own) != count or opened != {device for gpu in own for device in gpu.devices}:
        return f"it asked for {count} but could open {', '.join(sorted(opened)) or 'none'}"
    if unseen := [gpu.card.uuid for gpu in own if gpu.card.uuid not in output]:
        said = [line for line in output.splitlines() if not re.match(r"open |closed |\s*<", line)]
        return f"nvidia-smi in the job does not list {', '.join(unseen)}{': ' + said[0] if said else ''}"
    return None


def judge_given_cards(node: Node, count: int, output: str) -> str | None:
    """For a cluster whose settings confine no job: it is told its cards, and can use them."""
    given = re.search(r"^given (\S+)$", output, re.MULTILINE)
    if not given or len(given[1].split(",")) != count:
        return f"it asked for {count} but was given {given[1] if given else 'none'}"
    return judge_seen_cards(node, output)


def judge_seen_cards(node: Node, output: str) -> str | None:
    unseen = [gpu.card.uuid for gpu in node.offered if gpu.card.uuid not in output]
    return f"nvidia-smi in the job does not list {', '.join(unseen)}" if unseen else None


def judge_hello(nodes: Collection[str], uid: int, output: str) -> str | None:
    missing = [name for name in nodes if f"hello {name} {uid}" not in output.splitlines()]
    return f"no answer as uid {uid} from {fold(missing)}" if missing else None


def require_passed(tests: Iterable[TestResult]) -> None:
    failed = [test for test in tests if test.result == "failed"]
    if failed:
        raise LabslurmError(
            f"{fold({name for test in failed for name in test.hosts})}: verification failed",
            "Look in /var/log/slurm there and on the controller, fix the cause, then run `labslurm install`.",
            [f"{fold(test.hosts)}: {test.claim}: {test.detail}" for test in failed[:10]],
        )
