"""Restarting Slurm's daemons in an order that running jobs survive."""

from collections.abc import Collection, Mapping

from labslurm import slurm
from labslurm.engine.apply import clear_stamps, write_stamp
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.drains import drain_with_reasons
from labslurm.engine.slurmd_timeout import restore_timeout
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import SHOW_NODES, NodeState, parse_nodes
from labslurm.plan.make import Target
from labslurm.plan.model import Plan
from labslurm.plan.restarts import DAEMONS, loaded_digest, loaded_name
from labslurm.plan.service import TRYING, UNVERIFIED
from labslurm.plan.tasks import Task, config_paths
from labslurm.plan.unfinished import NO_TIMEOUT
from labslurm.polling import allowing_for, poll
from labslurm.slurm.controller import reconfigure_controller, start_controller, stop_controller
from labslurm.slurm.registration import READY_SECONDS
from labslurm.transport.session import Session

RESTART_SECONDS = 3


def check_config(ctx: Change) -> None:
    """Have Slurm's own parser read the files before any host gets them."""
    argv = [f"{ctx.record.prefix}/bin/scontrol", "show", "hostnames", "node"]
    result = ctx.controller.call("run_beside", files=ctx.record.files, argv=argv, paths={"SLURM_CONF": "slurm.conf"})
    if result["code"] != 0:
        raise LabslurmError(
            "Slurm does not accept the new slurm.conf, so no host was given it",
            "Correct slurm.settings or partitions in labslurm.yml.",
            result["stderr"].splitlines()[-5:],
        )


def restart_in_order(ctx: Context, target: Target, plan: Plan) -> None:
    record, restarts = target.record, plan.restarts
    controller = ctx.pool[record.controller]
    # A node that is new starts last, once it has been drained: slurmctld would give it jobs as soon as it registers.
    fresh = [name for name in restarts.slurmds if not record.hosts[name].verified]
    settled = [name for name in restarts.slurmds if name not in fresh]
    if TRYING in plan.holds.values() and slurm.answers(controller):
        drain_with_reasons(ctx, record.controller, {name: why for name, why in plan.holds.items() if why == TRYING})
    before = {} if restarts.slurmctld else slurm.read_nodes(controller)
    with ctx.report.phase("Starting Slurm", len(restarts.slurmds)) as phase:

        def restart_slurmd(session: Session) -> None:
            clear_stamps(session, [loaded_name("slurmd")])
            session.check_output("systemctl", "restart", "--no-block", "slurmd")
            # `start` waits for that, here only briefly: a job's srun fails once slurmctld is away for ten seconds.
            session.run("systemctl", "start", "slurmd", timeout=RESTART_SECONDS)

        def await_restart(session: Session) -> None:
            if session.name not in target.in_doubt and not session.run("systemctl", "start", "slurmd", timeout=120).ok:
                raise slurm.daemon_failure(session, "slurmd", "slurmd does not start")
            phase.advance()

        if restarts.slurmctld:
            clear_stamps(controller, [loaded_name("slurmctld")])
            stop_controller(controller, plan.renamed)
            if restarts.controller_first:
                start_controller(controller)
        try:
            # All at once, whatever --forks says, so that slurmctld is away no longer for a large cluster.
            ctx.pool.each(settled, restart_slurmd, at_once=True)
        finally:
            if restarts.slurmctld and not restarts.controller_first:
                start_controller(controller)
        if restarts.reload:
            clear_stamps(controller, [loaded_name("slurmctld")])
            reconfigure_controller(controller)
        drain_with_reasons(ctx, record.controller, {**dict.fromkeys(fresh, UNVERIFIED), **plan.holds})
        ctx.pool.each(fresh, restart_slurmd)
        ctx.pool.each(restarts.slurmds, await_restart)
        phase.detail("waiting for the nodes to register")
        await_slurmds(ctx, controller, set(restarts.slurmds) - target.in_doubt, before)
        if restarts.slurmctld:
            _await_the_rest(controller, {task.host for task in target.tasks if task.role == "slurmd"} - target.in_doubt)


def _await_the_rest(controller: Session, names: Collection[str]) -> None:
    """A slurmd that was not restarted is unknown to a new slurmctld for a moment, and cannot be undrained or tested."""

    def known() -> bool:
        return not any(it.unknown for it in slurm.read_nodes(controller).values() if it.name in names)

    poll(known, allowing_for(len(names), READY_SECONDS))


def await_slurmds(ctx: Context, controller: Session, names: Collection[str], before: Mapping[str, NodeState]) -> None:
    waiting = sorted(names)

    def registered() -> bool:
        shown = controller.run(*SHOW_NODES)
        if not shown.ok:
            raise slurm.daemon_failure(controller, "slurmctld", "slurmctld has stopped answering")
        states = parse_nodes(shown.stdout)
        for name in list(waiting):
            state = states[name]
            anew = state.started is not None and (name not in before or state.started != before[name].started)
            if anew and "INVALID_REG" in state.states:
                raise slurm.daemon_failure(controller, "slurmctld", f"{name} is not what slurm.conf says it is")
            if anew and state.registered:
                waiting.remove(name)
        for name, failed in ctx.pool.each(waiting, lambda session: slurm.unit_failed(session, "slurmd")).items():
            if failed:
                raise slurm.daemon_failure(ctx.pool[name], "slurmd", "slurmd does not start")
        return not waiting

    if not poll(registered, seconds := allowing_for(len(names), READY_SECONDS)):
        raise slurm.daemon_failure(ctx.pool[waiting[0]], "slurmd", f"it has not registered in {seconds} s")


def stamp_loaded(ctx: Context, target: Target) -> None:
    daemons: dict[str, list[Task]] = {}
    for task in (task for task in target.tasks if task.role in DAEMONS):
        daemons.setdefault(task.host, []).append(task)

    def stamp(session: Session) -> None:
        for task in daemons[session.name]:
            digest = loaded_digest(task, target.record.files)
            write_stamp(session, loaded_name(task.role), digest, config_paths(target.record))

    ctx.pool.each(daemons, stamp)


def restore_slurmd_timeout(ctx: Change) -> None:
    if ctx.todos(NO_TIMEOUT):
        with ctx.report.phase("Putting SlurmdTimeout back"):
            restore_timeout(ctx.controller, ctx.record)
