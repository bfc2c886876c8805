"""Putting a new configuration in force: the drains, the files in their order, and the restarts."""

from collections.abc import Sequence
from contextlib import nullcontext

from labslurm import slurm
from labslurm.checks.finding import refuse_faults
from labslurm.engine.apply import apply_in_phase
from labslurm.engine.change import Change
from labslurm.engine.drains import drain_with_reasons, wait_until_empty
from labslurm.phases.canary import try_on_one_node, wait_for_room
from labslurm.phases.command_gates import holding_steps
from labslurm.phases.daemons import restart_in_order, stamp_loaded
from labslurm.phases.planning import replan
from labslurm.phases.ports import check_ports
from labslurm.plan.model import Todo
from labslurm.plan.safety import check_queue
from labslurm.plan.service import CHANGING, TRYING


def drain_nodes(ctx: Change) -> None:
    plan, target, controller = ctx.plan, ctx.proposal.target, ctx.contact.controller
    if slurm.answers(ctx.controller):
        at_once = {name: reason for name, reason in plan.holds.items() if reason != TRYING}
        drain_with_reasons(ctx, controller, {**at_once, **dict.fromkeys(plan.drains, CHANGING)})
        if plan.drains:
            wait_until_empty(ctx, controller, plan.drains, ctx.options.wait_seconds)
        if plan.trial:
            drain_with_reasons(ctx, controller, {name: why for name, why in plan.holds.items() if why == TRYING})
            wait_for_room(ctx, plan.trial)
        # Jobs have been submitted since the plan was made.
        state = slurm.read_state(ctx.controller)
        partitions = [partition.name for partition in target.cluster.partitions]
        refuse_faults(check_queue(state, partitions, state.nodes.keys() - target.record.nodes.keys(), plan.renamed))


def replan_and_drain(ctx: Change) -> None:
    if ctx.needs_replan:
        replan(ctx)
        drain_nodes(ctx)


def configure_hosts(ctx: Change) -> None:
    plan, facts = ctx.plan, ctx.situation.facts
    todos = [todo for todo in plan.todos if todo.task.stage == "configure"]
    first, last = _before_the_config(ctx, todos), _after_the_restarts(ctx)
    apply_in_phase(ctx, "Placing what the new settings name", first)
    if plan.trial:
        try_on_one_node(ctx, plan.trial)
    # Else one that the GPU check holds back would start by itself, and register against the old configuration.
    restarting = [name for name in plan.restarts.slurmds if name in plan.drains and facts[name].units["slurmd"].exists]
    ctx.pool.each(restarting, lambda session: session.check_output("systemctl", "stop", "slurmd", timeout=120))
    others = {todo.key for todo in (*first, *last)}
    apply_in_phase(ctx, "Configuring hosts", [todo for todo in todos if todo.key not in others])
    opened = [todo.task.host for todo in ctx.todos("firewall")]
    refuse_faults(check_ports(ctx, ctx.record, plan.added, opened), "even with its own firewall opened")


def restart_daemons(ctx: Change) -> None:
    if ctx.plan.restarts:
        may_have_jobs = ctx.contact.record.nodes.keys() & set(ctx.plan.restarts.slurmds) - set(ctx.plan.drains)
        with holding_steps(ctx) if may_have_jobs else nullcontext():
            restart_in_order(ctx, ctx.proposal.target, ctx.plan)
    stamp_loaded(ctx, ctx.proposal.target)
    apply_in_phase(ctx, "Switching Slurm's commands", _after_the_restarts(ctx))


def _before_the_config(ctx: Change, todos: Sequence[Todo]) -> list[Todo]:
    """A step of a running job can meet slurm.conf as soon as it is written, so what it names must be there first."""
    old, new = (record.files.get("slurm.conf", "") for record in (ctx.situation.record, ctx.record))
    members = [todo for todo in todos if "slurm_config" in ctx.situation.facts[todo.task.host].stamped]
    named = {
        todo.key for todo in members if any(f"={path}" in new and f"={path}" not in old for path in todo.task.watched)
    }
    if not old or not (named or ctx.plan.trial):
        return []
    return [todo for todo in members if todo.key in named or ctx.role(todo.task).before_config]


def _after_the_restarts(ctx: Change) -> list[Todo]:
    """Running jobs call srun, which must not be newer than the daemons."""
    todos = ctx.plan.todos if ctx.plan.switch and not ctx.plan.switch.cold else ()
    return [todo for todo in todos if todo.task.stage == "configure" and ctx.role(todo.task).places_commands]
