"""Why a node takes no jobs, and which jobs will never start."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.facts.slurm import OUR_REASON, Job, NodeState, SlurmState
from labslurm.facts.vitals import StuckJob, WaitingJob
from labslurm.onhost.roll_slurm import REASON as ROLL_REASON

_RESUME = "then run `scontrol update NodeName=NAME State=RESUME`"
# Slurm's reason, the finding's id, the reason in plain words, and the remedy.
_REASONS = (
    (
        "Not responding",
        "node-not-responding",
        "its slurmd does not answer the controller",
        "See `labslurm logs NAME`. `systemctl restart slurmd` there has it register again, and its jobs go on.",
    ),
    (
        "Low RealMemory",
        "node-low-memory",
        "it has less memory than slurm.conf says",
        f"Look for a dead DIMM, or lower RealMemory; {_RESUME}.",
    ),
    (
        "Low (socket|CPUs)",
        "node-low-cpus",
        "it has fewer CPUs than slurm.conf says",
        f"Make slurm.conf agree with `slurmd -C`, {_RESUME}.",
    ),
    (
        "gres/.*|.*invalid GRES",
        "node-gres",
        "its GPUs are not what slurm.conf and gres.conf say",
        f"Make both files agree with `nvidia-smi`, run `systemctl restart slurmd` there, {_RESUME}.",
    ),
    (
        "Node unexpectedly rebooted",
        "node-rebooted",
        "it rebooted, and Slurm waits for your word",
        f"See `journalctl -b -1` there for why, {_RESUME}.",
    ),
    (
        "Kill task failed",
        "node-unkillable",
        "a job's process could not be killed",
        f"Look there for a hung mount or GPU, reboot it if the process stays, {_RESUME}.",
    ),
    (
        "Prolog|Epilog|batch job complete failure|SlurmdSpoolDir is full|Duplicate jobid",
        "node-job-failure",
        "a job could not be started or cleaned up there",
        f"See `labslurm logs NAME`, fix that, {_RESUME}.",
    ),
    (
        "ResumeTimeout",
        "node-did-not-wake",
        "it did not wake in time",
        f"Turn it on by hand and see `labslurm logs`, {_RESUME}.",
    ),
)
_FROM_A_NODE = ("Kill task failed", "SlurmdSpoolDir is full", "batch job complete failure")
_HELD = "it failed to start, and Slurm holds it"
_REQUEUED = r"(?i).*requeued.held|JobHoldMaxRequeue"
_OVER_LIMIT = "it is by itself over a limit for one user"
_WHOLE_NODE = "--exclusive takes all GPUs of a node, which are more than accounting.max_gpus_per_user allows"
# Why a job waits, where waiting will not help.
_HOPELESS = (
    ("DependencyNeverSatisfied", "the job that it depends on has failed"),
    ("PartitionTimeLimit", "it asks for more time than its partition allows"),
    ("PartitionNodeLimit", "it asks for a number of nodes that its partition does not allow or have"),
    ("PartitionConfig|BadConstraints|MaxMemPerLimit", "no node of its partition has what it asks for"),
    ("PartitionDown|PartitionInactive", "its partition is turned off"),
    ("InvalidAccount|InvalidQOS|AccountNotAllowed|QOSNotAllowed", "its account or QOS is not valid there"),
    (r"(QOS|Assoc)Max\w+Per(Job|Node)\w*", "it is over a limit for one job"),
    (_REQUEUED, _HELD),
)


def _by_person(state: NodeState) -> bool:
    """slurmd and slurmstepd sign their drains as root."""
    return state.held_by_person and not state.reason.startswith(_FROM_A_NODE)


def plain_reason(state: NodeState) -> str:
    if state.reason.startswith(ROLL_REASON):
        return state.reason.removeprefix("labslurm ")
    if _by_person(state):
        return f"{state.reason} (set by {state.reason_by or 'a person'})"
    known = next((words for pattern, _, words, _ in _REASONS if re.match(pattern, state.reason)), None)
    return known or state.reason.removeprefix(OUR_REASON)


def check_node(state: NodeState, install: str | None, waiting: Iterable[WaitingJob] = ()) -> Iterator[Finding]:
    """`install` is the remedy where the cluster is labslurm's."""
    hosts, said = (state.name,), (f"Slurm says: {state.reason}",) if state.reason else ()
    resume = "`labslurm resume NAME`" if install else "`scontrol update NodeName=NAME State=RESUME`"
    if state.out_of_service and state.reason.startswith(f"{ROLL_REASON}failed"):
        remedy = "Fix that, as `labslurm status` says. Then `labslurm reboot NAME` tests it and gives it back."
        yield Finding("update-failed", hosts, f"its {plain_reason(state).replace(': ', ' ', 1)}", remedy)
    elif state.out_of_service and state.reason.startswith(ROLL_REASON):
        remedy = f"Wait for the roll, which `labslurm status` shows. If there is none, run {resume}."
        yield Finding("node-drained", hosts, f"it is out for an {plain_reason(state)}", remedy, severity="warning")
    elif _by_person(state):
        cause = f"a person took it out of service: {plain_reason(state)}"
        yield Finding("node-drained", hosts, cause, f"When that is done, run {resume}.", severity="warning")
    elif state.held_by_us and re.match(f"{OUR_REASON}(GPU|health) check: ", state.reason):
        remedy = "Fix that. The node comes back by itself within a few minutes, or at once with `labslurm install`."
        yield Finding("node-unhealthy", hosts, f"it failed its {plain_reason(state)}", remedy)
    elif state.held_by_us:
        yield Finding("node-held", hosts, f"labslurm holds it back: {plain_reason(state)}", "Run `labslurm install`.")
    elif state.out_of_service or not (state.registered or state.asleep):
        reason = state.reason or ("" if "INVALID_REG" in state.states else "Not responding")
        for pattern, id, cause, remedy in _REASONS:
            if re.match(pattern, reason):
                held = [job for job in waiting if id == "node-job-failure" and re.fullmatch(_REQUEUED, job.reason)]
                release = f" `scontrol release {_ids(held)}` frees the jobs that were held." if held else ""
                yield Finding(id, hosts, cause, remedy + release, said)
                return
        yield Finding("node-down", hosts, "Slurm took it out of service", f"See `labslurm logs NAME`, {_RESUME}.", said)


def check_waiting(state: SlurmState, waiting: Iterable[WaitingJob], gpu_limit: int | None = None) -> Iterator[Finding]:
    types = {gpu_type for node in state.nodes.values() for gpu_type in node.gpus}
    lost = {job.id for job in state.jobs if set(job.gpu_types) - types}
    too_large = {job.id for job in state.jobs if gpu_limit and _fewest_cards(state, job) > gpu_limit}
    running = {job.user for job in state.jobs if job.state != "PENDING"}
    stuck: dict[str, list[WaitingJob]] = {}
    for job in waiting:
        why = next((words for pattern, words in _HOPELESS if re.fullmatch(pattern, job.reason)), None)
        if job.exclusive and job.id in too_large:
            why = _WHOLE_NODE
        elif re.fullmatch(r"QOSMax(GRES|Cpu|Memory|Node|Billing)PerUser\w*", job.reason) and job.user not in running:
            why = _OVER_LIMIT
        if why := ("it asks for a type of GPU that no node has" if job.id in lost else why):
            stuck.setdefault(why, []).append(job)
    for why, jobs in stuck.items():
        # An array's id ends with its throttle, which scancel does not take.
        exact = shlex.join(re.sub(r"%\d+", "", job.id) for job in jobs)
        remedy = f"Its owner can change it with scontrol. Else `scancel --state=PENDING {exact}` removes it."
        if why == _HELD:
            remedy = f"Fix its node, then run `scontrol release {_ids(jobs)}`."
        yield Finding(
            "job-never-runs",
            (),
            f"{f'{len(jobs)} jobs' if len(jobs) > 1 else 'a job'} can never start: {why}",
            remedy,
            tuple(f"job {job.id} of {job.user} ({job.reason})" for job in jobs),
            "warning",
        )


def _ids(jobs: Iterable[WaitingJob]) -> str:
    """An array is named once, by its own id."""
    return ",".join(dict.fromkeys(job.id.partition("_")[0] for job in jobs))


def _fewest_cards(state: SlurmState, job: Job) -> int:
    """On the nodes that could run it."""
    nodes = [node for node in state.nodes.values() if not set(node.partitions).isdisjoint(job.partitions)]
    nodes = [node for node in nodes if node.name in job.wanted_nodes] or nodes
    fitting = (node for node in nodes if set(job.gpu_types) <= node.gpus.keys() and (node.gpus or not job.wants_gpus))
    return min((sum(node.gpus.values()) for node in fitting), default=0)


def check_partitions(partitions: Mapping[str, str], state: SlurmState) -> Iterator[Finding]:
    """One that is off beside others is somebody's choice."""
    used = {name for node in state.nodes.values() for name in node.partitions}
    if off := [name for name, word in partitions.items() if word != "up" and name in used]:
        is_all = set(off) >= used
        commands = " && ".join(f"scontrol update PartitionName={shlex.quote(name)} State=UP" for name in off)
        yield Finding(
            "partition-down",
            (),
            "no job can start: every partition is turned off" if is_all else f"partition {', '.join(off)} is off",
            f"Run `{commands}`.",
            tuple(f"{name} is {partitions[name]}" for name in off),
            "fault" if is_all else "warning",
        )


def check_stuck(jobs: Iterable[StuckJob]) -> Iterator[Finding]:
    for job in jobs:
        yield Finding(
            "node-stuck",
            job.nodes,
            "it takes no jobs, as one that has ended is still being cleaned up",
            "Look there for an epilog that hangs, with `ps -ef --forest`, and end it.",
            (f"job {job.id} of {job.user} ended {job.seconds} s ago",),
        )


def check_some_job_can_run(
    state: SlurmState, partitions: Mapping[str, str], stuck: Collection[StuckJob], install: str | None
) -> Iterator[Finding]:
    """Why not. Nodes that wait for a person, whether to resume them or to end work outside Slurm, are no fault."""
    yield from (finding for finding in check_partitions(partitions, state) if finding.severity == "fault")
    blocked = {name for job in stuck for name in job.nodes}
    nodes = state.nodes.values()
    if not any(it.asleep or (it.registered and it.name not in blocked) for it in nodes if not it.out_of_service):
        yield from check_stuck(stuck)
        for node in (node for node in nodes if "in use outside Slurm" not in node.reason):
            yield from (it.naming_hosts() for it in check_node(node, install) if it.severity == "fault")


def check_idle_gpus(state: SlurmState, waiting: Iterable[WaitingJob]) -> Iterator[Finding]:
    """Cards that a job waits for, on a node that jobs without GPUs have filled."""
    for_room = {job.id for job in waiting if job.reason.startswith(("Resources", "Nodes required for job"))}
    jobs = [job for job in state.jobs if job.id in for_room and job.wants_gpus]
    for node in state.nodes.values():
        is_full = 8 * node.cpus_used >= 7 * node.cpus or 8 * node.memory_used_mb >= 7 * node.memory_mb
        if node.gpus and is_full and not any(node.gpus_used.values()) and not node.out_of_service:
            could_run = (job for job in jobs if set(job.gpu_types) <= node.gpus.keys())
            if job := next((job for job in could_run if set(job.partitions) & set(node.partitions)), None):
                yield Finding(
                    "gpus-blocked",
                    (node.name,),
                    "its GPUs are idle and wanted, but jobs without GPUs hold nearly all its CPUs or memory",
                    "Ask their owners to take less: `squeue -w NAME -o '%i %u %C %m'` lists them.",
                    (str(job),),
                    "warning",
                )
