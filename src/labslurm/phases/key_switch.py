"""Giving all hosts a new munge key at one moment, so that no job notices.

Hosts with different keys cannot talk, and a launch between them costs the job. So the nodes are drained, and slurmctld
is stopped for the moment itself: its clients retry a connection, but give up on a refused credential.
"""

import hashlib
import secrets
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.cluster.record import Record
from labslurm.engine.apply import MUNGE_KEY_BYTES, write_stamp
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.drains import drain, drain_with_reasons, release
from labslurm.engine.presence import members, powered_down
from labslurm.engine.slurmd_timeout import edited_files, restore_timeout, withdraw_override, write_override
from labslurm.errors import LabslurmError
from labslurm.facts.launches import SHOW_LAUNCHES, Launch, parse_launches
from labslurm.hostlist import fold
from labslurm.plan.service import BEHIND, NEW_KEY
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import munge_task
from labslurm.polling import poll
from labslurm.slurm.controller import require_safe_restart, start_controller, stop_controller
from labslurm.slurm.registration import await_registration
from labslurm.transport.session import Session

LAUNCH_SECONDS = 120
# How long slurmctld waits for a slow host. Its clients try for 10 s, of which stopping and starting take about 4.
QUIET_SECONDS = 3
_STAGED = paths.STAGED_MUNGE_KEY
_STAGE = f"chown munge: /etc/munge {_STAGED} && chmod 700 /etc/munge && chmod 400 {_STAGED}"
# No munged is safer than one with the old key: a job that ends tries again to report it, unless it is refused.
_RESTART = "systemctl restart munge || { systemctl kill munge; false; }"
_SWITCH = ["sh", "-c", f"if [ -e {_STAGED} ]; then mv -f {_STAGED} {paths.MUNGE_KEY}; fi && {_RESTART}"]


def key_digest(key: bytes) -> str:
    return hashlib.sha256(b"labslurm: a munge key that is being replaced\n" + key).hexdigest()


def renew_master_key(controller: Session, record: Record) -> bytes:
    """Make the key that the record has decided on, unless an earlier run did."""
    key, rotation = controller.read(paths.MASTER_MUNGE_KEY), record.rotation
    if key is None or (rotation and key_digest(key) == rotation.old_key_digest):
        key = secrets.token_bytes(MUNGE_KEY_BYTES)
        controller.write(paths.MASTER_MUNGE_KEY, key)
    return key


def read_launches(controller: Session) -> tuple[Launch, ...]:
    return parse_launches(controller.check_output(*SHOW_LAUNCHES))


def check_away(record: Record, away: Collection[str], launches: Collection[Launch]) -> Iterator[Finding]:
    for name in away:
        if jobs := [job for job in launches if job.needs(name, record.hosts[name].hostname)]:
            yield Finding(
                "away-with-jobs",
                (name,),
                "it is away and holds jobs, which a new key on the other hosts would cut off",
                "Bring it back, or wait for its jobs. If it is dead, cancel them, and set a node to State=DOWN with "
                "scontrol.",
                tuple(f"job {job.id} of {job.user}" for job in jobs[:10]),
            )


def stop_launches(ctx: Context, record: Record, present: Collection[str], keys_agree: bool) -> None:
    """Drain every node, and let the jobs that are starting start. If `keys_agree`, a run that dies undoes the drain."""
    controller = ctx.pool[record.controller]
    require_safe_restart(controller)  # The switch asks again, but by then the cluster is committed to a new key.
    with ctx.report.phase("Holding back new jobs") as phase:
        serving = [name for name, state in slurm.read_nodes(controller).items() if not state.out_of_service]
        if serving and keys_agree:
            controller.on_disconnect("new-key", ["scontrol", "update", f"NodeName={fold(serving)}", "State=UNDRAIN"])
        drain(ctx, record.controller, serving, NEW_KEY)

        def started() -> bool:
            launches = read_launches(controller)
            refuse_faults(check_away(record, record.hosts.keys() - present, launches), "no key was switched")
            starting[:] = [f"job {job.id} of {job.user}" for job in launches if job.starting]
            phase.detail(", ".join(starting[:3]))
            return not starting

        starting: list[str] = []
        if not poll(started, LAUNCH_SECONDS):
            cause = f"jobs are still starting after {LAUNCH_SECONDS} s (no key was switched)"
            raise LabslurmError(cause, "Run the same command again once they run.", starting[:10])


def switch_keys(ctx: Context, record: Record, present: Collection[str]) -> None:
    """It follows `stop_launches`, and ends with the nodes in service again."""
    controller = ctx.pool[record.controller]
    key = renew_master_key(controller, record)

    def stage(session: Session) -> bool:
        session.write(_STAGED, key)
        session.check_output("sh", "-c", _STAGE)
        return session.name in record.nodes and session.run("systemctl", "is-active", "slurmd").ok

    with ctx.report.phase("Placing the new key", len(present)) as phase:
        computing = {name for name, runs_slurmd in ctx.pool.each(present, stage).items() if runs_slurmd}
        phase.advance(len(present))
    with ctx.report.phase("Switching to the new key", len(present)) as phase:
        failures = _switch_together(ctx, record, present)
        phase.advance(len(present) - len(failures))
    with ctx.report.phase("Putting the nodes back in service"):
        await_registration(controller, computing - failures.keys())
        _release(ctx, record, present, failures)
        if not slurm.read_state(controller).jobs_on(failures):
            restore_timeout(controller, record)
    if failures:
        raise LabslurmError(
            f"{fold(failures)}: it may still have the old key. The other hosts have the new one, and no job was killed",
            "Fix that, then run the same command again. A job that ends there cannot report it until then.",
            [line for error in failures.values() for line in (error.cause, *error.evidence)][:10],
        )


def _switch_together(ctx: Context, record: Record, present: Collection[str]) -> dict[str, LabslurmError]:
    """Return the hosts where it failed."""
    controller = ctx.pool[record.controller]

    def switch(name: str) -> LabslurmError | None:
        session, step = ctx.pool.sessions[name], munge_task(name, record)
        try:
            session.on_disconnect("munge", _SWITCH)
            if not session.run(*_SWITCH, timeout=120).ok:
                return slurm.daemon_failure(session, "munge", "munged does not start")
            session.on_disconnect("munge")
            write_stamp(session, step.role, step.digest, step.watched)
        except LabslurmError as error:
            return error
        return None

    write_override(controller, record)
    controller.on_disconnect("new-key")
    stop_controller(controller)
    # A thread for each host, whatever --forks says: the time between the first and the last is the risk.
    pool = ThreadPoolExecutor(len(present))
    try:
        switching = {name: pool.submit(switch, name) for name in present}
        wait(switching.values(), QUIET_SECONDS)
        wait([switching[record.controller]])
        if all(future.done() and future.result() is None for future in switching.values()):
            with suppress(LabslurmError):  # It only saves a second restart.
                withdraw_override(controller)
        start_controller(controller)
        return {name: error for name, future in switching.items() if (error := future.result())}
    finally:
        pool.shutdown(wait=False)


def _release(ctx: Context, record: Record, present: Collection[str], failures: Mapping[str, LabslurmError]) -> None:
    controller = ctx.pool[record.controller]
    states = slurm.read_nodes(controller).values()
    ours = [state for state in states if state.reason == NEW_KEY and state.out_of_service]
    away = [state for state in states if state.name not in present and (state in ours or "DRAIN" not in state.states)]
    drain_with_reasons(ctx, record.controller, {state.name: BEHIND for state in away})
    release(controller, [state for state in ours if state.name in present and state.name not in failures])


def check_rotation(ctx: Context, situation: Situation) -> Iterator[Finding]:
    if situation.record.rotation and situation.slurm:
        away = situation.record.hosts.keys() - members(situation) - powered_down(situation)
        yield from check_away(situation.record, away, read_launches(ctx.pool[situation.controller]))


def finish_key_rotation(ctx: Change) -> None:
    """Any change first finishes a `rotate-key` that was interrupted."""
    situation, previous = ctx.situation, ctx.situation.record
    if previous.rotation is None:
        return
    if slurm.answers(ctx.controller) and not edited_files(ctx.controller, previous):
        present = [*members(situation), *(powered_down(situation) & ctx.pool.sessions.keys())]
        stop_launches(ctx, previous, present, keys_agree=False)
        switch_keys(ctx, previous, present)
    else:
        # slurmctld is not fit to be restarted yet. The munge role takes the key round, and all daemons restart.
        renew_master_key(ctx.controller, previous)
    ctx.needs_replan = True
