"""Taking nodes out of service, and waiting for their jobs."""

from collections.abc import Collection, Mapping

from labslurm.errors import LabslurmError
from labslurm.facts.slurm import SlurmState
from labslurm.hostlist import fold
from labslurm.operations.run import Run, poll
from labslurm.remote import slurm


class StillBusy(LabslurmError):
    """Not a failure to undo: the nodes stay drained, and the next run goes on from here."""


def hold(run: Run, controller: str, reasons: Mapping[str, str]) -> None:
    """Drain nodes, except that a drain which is not ours keeps its reason."""
    if not reasons:
        return
    session = run.fleet[controller]
    states = slurm.read_nodes(session)
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        state = states.get(name)
        if state and not state.held_by_person and (state.held_by_us or "DRAIN" not in state.states):
            names.setdefault(reason, []).append(name)
    for reason, nodes in names.items():
        slurm.drain(session, nodes, reason)


def wait_until_empty(run: Run, controller: str, nodes: Collection[str], seconds: float) -> SlurmState:
    with run.report.phase(f"Waiting for the jobs on {fold(nodes)}") as phase:

        def empty() -> SlurmState | None:
            state = slurm.read_state(run.fleet[controller])
            jobs[:] = state.jobs_on(nodes)
            if undrained := [name for name in nodes if name in state.nodes and not state.nodes[name].out_of_service]:
                raise StillBusy(f"somebody has resumed {fold(undrained)}", "Agree with them, then run this again.")
            if lost := [session.name for session in sessions if not session.alive]:
                cause = f"{fold(lost)}: the connection was lost, and it stays drained"
                raise StillBusy(cause, "Once it is back, run the same command again.")
            phase.detail(", ".join(map(str, jobs[:3])))
            return None if jobs else state

        jobs: list[object] = []
        sessions = [session for name, session in run.fleet.sessions.items() if name in nodes and session.alive]
        if state := poll(empty, seconds, longest_pause=3):
            return state
        raise StillBusy(
            f"{fold(nodes)} still has jobs after {seconds:.0f} s, and stays drained",
            "Run the same command again, later or with a longer --wait-limit.",
            [str(job) for job in jobs[:10]],
        )
