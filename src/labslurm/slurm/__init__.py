"""Asking and telling the running slurmctld."""

import re
from collections.abc import Collection

from labslurm.catalog.paths import Layout
from labslurm.cluster.model import Cluster
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import (
    SHOW_EXCLUSIONS,
    SHOW_JOBS,
    SHOW_NODES,
    SHOW_PARTITIONS,
    NodeState,
    SlurmState,
    parse_jobs,
    parse_nodes,
    parse_partitions,
)
from labslurm.facts.vitals import SHOW_COMPLETING, StuckJob, parse_stuck
from labslurm.hostlist import fold
from labslurm.transport.session import Session

_TROUBLE = re.compile(r"fatal|error|fail|labslurm", re.IGNORECASE)


def answers(controller: Session) -> bool:
    """Unlike the other commands, ping does not retry for many seconds when the daemon is down."""
    return controller.run("scontrol", "ping", timeout=15).ok


def require_answer(controller: Session) -> None:
    if not answers(controller):
        failure = daemon_failure(controller, "slurmctld", "slurmctld does not answer")
        raise LabslurmError(failure.cause, "Run `labslurm install`, which starts it.", failure.evidence)


def read_nodes(controller: Session) -> dict[str, NodeState]:
    return parse_nodes(controller.check_output(*SHOW_NODES))


def read_partitions(controller: Session) -> dict[str, str]:
    return parse_partitions(controller.check_output(*SHOW_PARTITIONS))


def read_stuck(controller: Session) -> tuple[StuckJob, ...]:
    return parse_stuck(controller.check_output(*SHOW_COMPLETING))


def read_state(controller: Session) -> SlurmState:
    # Nodes first: a job that starts in between is then seen, not missed.
    nodes, jobs = read_nodes(controller), controller.check_output(*SHOW_JOBS)
    return SlurmState(nodes, parse_jobs(jobs, controller.check_output(*SHOW_EXCLUSIONS) if jobs else ""))


def read_usage(controller: Session, cluster: Cluster) -> SlurmState:
    """What tells which nodes have room. The queue can be long, and is read only where it matters."""
    needs_jobs = any(partition.oversubscribes for partition in cluster.partitions)
    return read_state(controller) if needs_jobs else SlurmState(read_nodes(controller), ())


def state_if_up(controller: Session) -> SlurmState | None:
    return read_state(controller) if answers(controller) else None


def drain_command(nodes: Collection[str], reason: str) -> list[str]:
    return ["scontrol", "update", f"NodeName={fold(nodes)}", "State=DRAIN", f"Reason={reason}"]


def drain(controller: Session, nodes: Collection[str], reason: str) -> None:
    if nodes:
        controller.check_output(*drain_command(nodes, reason))


def resume(controller: Session, nodes: Collection[NodeState]) -> None:
    """Either way the nodes are NOT_RESPONDING until slurmctld has asked them to register, about a second later."""
    down = [node.name for node in nodes if node.states & {"DOWN", "FAIL"}]
    drained = [node.name for node in nodes if "DRAIN" in node.states and node.name not in down]
    for state, names in (("RESUME", down), ("UNDRAIN", drained)):
        if names and not controller.run(*_resume_command(names, state)).ok:
            # slurmctld lifts the drain of a node that it has not heard from since its start, yet reports an error.
            after = read_nodes(controller)
            if left := [name for name in names if name not in after or after[name].out_of_service]:
                controller.check_output(*_resume_command(left, state))


def _resume_command(nodes: Collection[str], state: str) -> list[str]:
    return ["scontrol", "update", f"NodeName={fold(nodes)}", f"State={state}"]


def daemon_failure(host: Session, daemon: str, cause: str) -> LabslurmError:
    """An error that carries the daemon's own last words."""
    unit = host.run("systemctl", "show", "--property=InvocationID,ExecMainStartTimestamp", daemon).stdout
    invocation, started = re.search(r"InvocationID=(\w+)", unit), re.search(r"(\d+-\d+-\d+) (\S+)", unit)
    match = f"_SYSTEMD_INVOCATION_ID={invocation[1]}" if invocation else f"--unit={daemon}"
    log = f"{Layout().log_dir}/{daemon}.log"
    host.run("journalctl", "--sync")
    lines = host.run("journalctl", match, "--lines=60", "--output=cat", "--no-pager").stdout.splitlines()
    if started:
        # Once its log file is open, the daemon's last words go there alone.
        logged = re.findall(r"^\[(\S+)\] (.*)", host.run("tail", "--lines=60", log).stdout, re.MULTILINE)
        lines += [text for time, text in logged if time >= f"{started[1]}T{started[2]}"]
    words = list(dict.fromkeys(line for line in lines if _TROUBLE.search(line))) or lines
    return LabslurmError(f"{host.name}: {cause}", f"See `journalctl -u {daemon}` and {log} there.", words[-5:])


def unit_failed(host: Session, daemon: str) -> bool:
    state = host.run("systemctl", "show", "--value", "--property=SubState", daemon).stdout.strip()
    return state in ("failed", "dead", "auto-restart")
