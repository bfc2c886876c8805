"""Taking nodes out of service, waiting for their jobs, and putting them back."""

from collections.abc import Collection, Mapping

from labslurm import slurm
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import NodeState, SlurmState
from labslurm.hostlist import fold
from labslurm.polling import poll
from labslurm.slurm.registration import answering, await_registration
from labslurm.transport.session import Session

BOOT_SECONDS = 3600


class StillBusy(LabslurmError):
    """Not a failure to undo: the nodes stay drained, and the next run goes on from here."""


def drain(ctx: Context, controller: str, nodes: Collection[str], reason: str) -> None:
    """Slurm ends a job whose node is drained while it wakes for that job. So such a node is drained once it is up."""
    session, left = ctx.pool[controller], set(nodes)

    def drained() -> bool:
        booting = {name for name, state in slurm.read_nodes(session).items() if state.wakes_for_job}
        slurm.drain(session, left - booting, reason)
        left.intersection_update(booting)
        return not left

    if not left or drained():
        return
    ctx.report.note(f"Waiting for {fold(left)} to boot: a drain before that would end the job that woke it.")
    if not poll(drained, BOOT_SECONDS):
        raise StillBusy(f"{fold(left)} has not booted, and is not drained", "Once it is up, run this again.")


def release(controller: Session, nodes: Collection[NodeState]) -> None:
    slurm.resume(controller, nodes)
    await_registration(controller, answering(nodes))


def drain_with_reasons(ctx: Context, controller: str, reasons: Mapping[str, str]) -> None:
    """Drain nodes, except that a drain which is not ours keeps its reason."""
    if not reasons:
        return
    states = slurm.read_nodes(ctx.pool[controller])
    names: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        state = states.get(name)
        if state and not state.held_by_person and (state.held_by_us or "DRAIN" not in state.states):
            names.setdefault(reason, []).append(name)
    for reason, nodes in names.items():
        drain(ctx, controller, nodes, reason)


def wait_until_empty(ctx: Context, controller: str, nodes: Collection[str], seconds: float) -> SlurmState:
    with ctx.report.phase(f"Waiting for the jobs on {fold(nodes)}") as phase:

        def empty() -> SlurmState | None:
            state = slurm.read_state(ctx.pool[controller])
            jobs[:] = state.jobs_on(nodes)
            if undrained := [name for name in nodes if name in state.nodes and not state.nodes[name].out_of_service]:
                raise StillBusy(f"somebody has resumed {fold(undrained)}", "Agree with them, then run this again.")
            if lost := [session.name for session in sessions if not session.alive]:
                cause = f"{fold(lost)}: the connection was lost, and it stays drained"
                raise StillBusy(cause, "Once it is back, run the same command again.")
            phase.detail(", ".join(map(str, jobs[:3])))
            return None if jobs else state

        jobs: list[object] = []
        sessions = [session for name, session in ctx.pool.sessions.items() if name in nodes and session.alive]
        if state := poll(empty, seconds, longest_pause=3):
            return state
        raise StillBusy(
            f"{fold(nodes)} still has jobs after {seconds:.0f} s, and stays drained",
            "Run the same command again, later or with a longer --wait-limit.",
            [str(job) for job in jobs[:10]],
        )
