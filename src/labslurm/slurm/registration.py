"""Waiting for slurmctld to hear from nodes. It takes them for silent after its own start, and after a drain ends."""

from collections.abc import Collection

from labslurm import slurm
from labslurm.facts.slurm import NodeState, SlurmState
from labslurm.polling import allowing_for, poll
from labslurm.transport.session import Session

READY_SECONDS = 90
FIRST_ANSWER_SECONDS = 30


def await_registration(controller: Session, nodes: Collection[str], seconds: int = READY_SECONDS) -> None:
    """A node that stays silent is for the test jobs to report."""

    def registered() -> bool:
        states = slurm.read_nodes(controller)
        return all(states[name].registered for name in nodes)

    if nodes:
        poll(registered, allowing_for(len(nodes), seconds), longest_pause=0.3)


def read_settled_state(controller: Session) -> SlurmState:
    """A slurmctld that somebody has just started is given time to hear from a first node."""

    def settled() -> SlurmState | None:
        state = slurm.read_state(controller)
        serving = [node for node in state.nodes.values() if not node.out_of_service]
        has_one = any(node.registered or node.asleep for node in serving)
        return state if has_one or all(node.started is not None for node in serving) else None

    return poll(settled, FIRST_ANSWER_SECONDS) or slurm.read_state(controller)


def answering(states: Collection[NodeState]) -> list[str]:
    """The nodes that can be expected to register again."""
    return [state.name for state in states if state.registered and not state.asleep]
