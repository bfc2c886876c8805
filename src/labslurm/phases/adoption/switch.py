"""Putting the old Slurm aside, and bringing it back."""

from collections.abc import Mapping

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.hosts import SET_ASIDE
from labslurm.cluster.record import Record
from labslurm.engine.apply import apply_todos, clear_stamps, run_work
from labslurm.engine.change import Proposal
from labslurm.engine.contact import save_record
from labslurm.engine.drains import drain_with_reasons, release, wait_until_empty
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import NodeState
from labslurm.phases.adoption import blockers, folders
from labslurm.phases.adoption.change import Adoption, State, role_variables
from labslurm.phases.adoption.found import Found
from labslurm.phases.roll_back import stop
from labslurm.plan.restarts import DAEMONS, loaded_name
from labslurm.plan.service import CHANGING
from labslurm.plan.stamps import UNVERIFIED_STAMP
from labslurm.polling import poll
from labslurm.slurm.controller import cancel_revival, require_safe_restart, stop_controller
from labslurm.slurm.registration import READY_SECONDS
from labslurm.transport.session import Session

_UNDONE = (UNVERIFIED_STAMP, "slurm_install", "slurm_config", *DAEMONS, *map(loaded_name, DAEMONS))
_WAIT_SECONDS = 60


def back_up_old_slurm(ctx: Adoption) -> None:
    ctx.edit.write()
    controller = ctx.controller
    key = controller.read(paths.MUNGE_KEY)
    if key is None:
        cause = f"{controller.name}: the old cluster's munge key is not at {paths.MUNGE_KEY}"
        raise LabslurmError(cause, "Copy it there on every host, then run this again.")
    controller.write(paths.MASTER_MUNGE_KEY, key)
    _run_role(ctx, ctx.proposal, "copied", "Backing up the old Slurm")
    ctx.begun = ctx.proposal
    ctx.notes.append(
        f"The old Slurm is set aside in {paths.ADOPTED} on each host, and its settings are in {ctx.edit.path}."
    )


def set_old_slurm_aside(ctx: Adoption) -> None:
    """With slurmctld stopped, no job or step starts on a node whose programs are half changed."""
    ctx.begun, ctx.switched = ctx.proposal, True
    record, found, old_state = ctx.record, ctx.found, ctx.carried.old_layout.state_dir
    controller, layout = ctx.pool[record.controller], record.layout
    with ctx.report.phase("Setting the old Slurm aside") as phase:
        if old_state != layout.state_dir:
            folders.clear_once(controller, layout.state_dir, f"{paths.ADOPTED}/earlier-state")
        require_safe_restart(controller)
        # First, or one would take over.
        backups = _backup_controllers(record, found)
        ctx.pool.each(backups, lambda session: session.run("systemctl", "stop", "slurmctld", timeout=120))
        _stop_unit(controller)
        ctx.pool.each(found, lambda session: _stop_strays(session, found[session.name]))
        if old_state != layout.state_dir:
            folders.copy_state(controller, old_state, layout.state_dir)
        archive = f"{paths.ADOPTED}/state.tar.gz"
        if not controller.run("test", "-e", archive).ok:
            controller.call("remove", paths=[f"{archive}.partial"])
            controller.check_output("tar", "-czf", f"{archive}.partial", "-C", layout.state_dir, ".", timeout=600)
            controller.check_output("mv", f"{archive}.partial", archive)
        controller.check_output("chown", "-R", "slurm:", layout.state_dir, timeout=600)
        controller.run("chown", "slurm:", f"{layout.log_dir}/slurmctld.log")
        apply_todos(ctx, ctx.todos(SET_ASIDE), phase.detail)


def _backup_controllers(record: Record, found: Mapping[str, Found]) -> list[str]:
    return [name for name, host in found.items() if name != record.controller and host.runs("slurmctld")]


def _stop_unit(controller: Session) -> None:
    if controller.run("systemctl", "cat", "slurmctld").ok:
        stop_controller(controller)


def _stop_strays(session: Session, found: Found) -> None:
    for daemon in (daemon for daemon in found.daemons if daemon.is_stray):

        def ended(pid: int = daemon.pid, name: str = daemon.name) -> bool:
            return session.run("cat", f"/proc/{pid}/comm").stdout != f"{name}\n"

        if not ended():
            session.run("kill", str(daemon.pid))
        if not poll(ended, READY_SECONDS):
            cause = f"{session.name}: the old {daemon.name} (pid {daemon.pid}) does not stop"
            raise LabslurmError(cause, "Stop it, then run this again.")


def give_back(ctx: Adoption, error: LabslurmError) -> LabslurmError:
    error = stop(ctx, error)
    if not (ctx.begun and ctx.options.roll_back) or ctx.pool.stopped():
        return error
    try:
        if ctx.switched:
            ctx.report.warn(f"{error.cause}. Going back to the old Slurm.")
            _go_back(ctx, ctx.begun)
        elif blockers.has_begun(ctx.begun.situation):
            return error  # An earlier run has begun the switch, and this one has not touched it.
        _release_nodes(ctx.controller)
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        return LabslurmError(error.cause, "Fix both, then run `labslurm install --adopt`.", evidence)
    remedy = f"Fix the cause, which may be a setting in {ctx.edit.path}, then run `labslurm install --adopt`."
    return LabslurmError(f"{error.cause} (the old Slurm runs as before)", remedy, error.evidence)


def _go_back(ctx: Adoption, proposal: Proposal) -> None:
    """With the state as it is now, so a job that was submitted meanwhile is kept too."""
    record, found, old_state = proposal.target.record, ctx.found, ctx.carried.old_layout.state_dir
    unsafe, user = ctx.unsafe_nodes(record), ctx.old.value("slurmuser") or "root"
    controller = ctx.pool[record.controller]
    if unsafe and slurm.answers(controller):
        drain_with_reasons(ctx, record.controller, dict.fromkeys(unsafe, CHANGING))
        wait_until_empty(ctx, record.controller, unsafe, _WAIT_SECONDS)
    # From here, a run that is interrupted leaves an adoption that has begun, and the same command goes on with it.
    save_record(ctx, record.controller, proposal.situation.record)
    _stop_unit(controller)
    ctx.pool.each(found, _stop_our_slurmd)
    _run_role(ctx, proposal, "restored", "Going back to the old Slurm")
    controller.check_output("chown", "-R", f"{user}:", record.layout.state_dir, timeout=600)
    if old_state != record.layout.state_dir:
        folders.copy_state(controller, record.layout.state_dir, old_state)
    controller.run("rm", "-f", f"{paths.ADOPTED}/state.tar.gz")
    ctx.pool.each(found, lambda session: _start(session, found[session.name], "slurmd"))
    for name in (record.controller, *_backup_controllers(record, found)):
        _start(ctx.pool[name], found[name], "slurmctld")
    cancel_revival(controller)
    ctx.pool.each(found, lambda session: clear_stamps(session, [SET_ASIDE]))
    if found[record.controller].runs("slurmctld") and not poll(lambda: slurm.answers(controller), READY_SECONDS):
        raise slurm.daemon_failure(controller, "slurmctld", "the old slurmctld does not answer")


def _release_nodes(controller: Session) -> None:
    def held() -> list[NodeState]:
        return [state for state in slurm.read_nodes(controller).values() if state.held_by_us]

    if slurm.answers(controller):
        # Slurm reports an error for a node that it has not heard from since it started.
        poll(lambda: all(state.registered for state in held()), _WAIT_SECONDS)
        release(controller, held())


def _stop_our_slurmd(session: Session) -> None:
    """Under the old unit it is still the old daemon, and stopping that one might end its jobs."""
    clear_stamps(session, _UNDONE)
    if session.run("systemctl", "show", "--value", "--property=KillMode", "slurmd").stdout.strip() == "process":
        session.check_output("systemctl", "stop", "slurmd", timeout=120)


def _start(session: Session, found: Found, name: str) -> None:
    for daemon in (daemon for daemon in found.daemons if daemon.name == name):
        if daemon.is_stray:
            named = [f"--setenv=SLURM_CONF={daemon.conf}"] if daemon.conf else []
            session.check_output("systemd-run", "--collect", "--property=KillMode=process", *named, *daemon.argv)
        else:
            session.check_output("systemctl", "start", name, timeout=120)


def _run_role(ctx: Adoption, proposal: Proposal, state: State, title: str) -> None:
    record, situation = proposal.target.record, proposal.situation
    work = {
        name: {SET_ASIDE: role_variables(record, situation, name, it, state)}
        for name, it in ctx.found.items()
        if it.version
    }
    with ctx.report.phase(title, len(work)) as phase:
        run_work(ctx, work, phase.detail)
        phase.advance(len(work))
