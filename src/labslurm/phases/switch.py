"""Putting a new configuration in force: the drains, the files in their order, and the restarts."""

from collections.abc import Sequence

from labslurm import slurm
from labslurm.checks.finding import refuse_faults
from labslurm.cluster.record import Record
from labslurm.engine.apply import apply_todos
from labslurm.engine.context import Context
from labslurm.engine.drains import drain_with_reasons, wait_until_empty
from labslurm.engine.feature import Stage
from labslurm.phases.canary import try_on_one_node, wait_for_room
from labslurm.phases.daemons import restart_daemons, stamp_loaded
from labslurm.phases.planning import Proposal
from labslurm.phases.ports import check_ports
from labslurm.plan.model import Todo
from labslurm.plan.options import ChangeOptions
from labslurm.plan.safety import check_queue
from labslurm.plan.service import CHANGING, TRYING

_COMMAND_ROLES = ("slurm_install", "slurm_enrol")
# What a program that slurm.conf names may need, or lie on.
_GROUNDWORK = (
    "hosts_file",
    "firewall",
    "shared_exports",
    "shared_homes",
    "shared_mounts",
    "scratch_disks",
    "job_homes",
)


def features_act(stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
    return sum(feature.at(stage, ctx, options, proposal) for feature in ctx.features) > 0


def drain_for_change(ctx: Context, options: ChangeOptions, proposal: Proposal) -> None:
    plan, target = proposal.plan, proposal.target
    controller = target.record.controller
    if slurm.answers(ctx.pool[controller]):
        at_once = {name: reason for name, reason in plan.holds.items() if reason != TRYING}
        drain_with_reasons(ctx, controller, {**at_once, **dict.fromkeys(plan.drains, CHANGING)})
        if plan.drains:
            wait_until_empty(ctx, controller, plan.drains, options.wait_seconds)
        if plan.trial:
            drain_with_reasons(
                ctx, controller, {name: reason for name, reason in plan.holds.items() if reason == TRYING}
            )
            wait_for_room(ctx, options, proposal, plan.trial)
        # Jobs have been submitted since the plan was made.
        state = slurm.read_state(ctx.pool[controller])
        partitions = [partition.name for partition in target.cluster.partitions]
        refuse_faults(check_queue(state, partitions, state.nodes.keys() - target.record.nodes.keys(), plan.renamed))


def switch_config(ctx: Context, options: ChangeOptions, proposal: Proposal) -> None:
    """Put the new configuration in force."""
    plan, target = proposal.plan, proposal.target
    todos = [todo for todo in plan.todos if todo.task.stage == "configure"]
    first = _before_the_config(proposal, todos)
    _apply(ctx, "Placing what the new settings name", target.record, first)
    if plan.trial:
        try_on_one_node(ctx, options, proposal, plan.trial)
    # Else one that the GPU check holds back would start by itself, and register against the old configuration.
    restarting = {
        name
        for name in plan.restarts.slurmds
        if name in plan.drains and proposal.situation.facts[name].units["slurmd"].exists
    }
    ctx.pool.each(restarting, lambda session: session.check_output("systemctl", "stop", "slurmd", timeout=120))
    # Running jobs call srun, which must not be newer than the daemons.
    last = [todo for todo in todos if plan.switch and not plan.switch.cold and todo.task.role in _COMMAND_ROLES]
    _apply(ctx, "Configuring hosts", target.record, [todo for todo in todos if todo not in (*first, *last)])
    opened = [todo.task.host for todo in todos if todo.task.role == "firewall"]
    refuse_faults(check_ports(ctx, target.record, plan.added, opened), "even with its own firewall opened")
    features_act("configured", ctx, options, proposal)
    if plan.restarts:
        restart_daemons(ctx, target, plan)
    stamp_loaded(ctx, target)
    _apply(ctx, "Switching Slurm's commands", target.record, last)
    features_act("started", ctx, options, proposal)


def _before_the_config(proposal: Proposal, todos: Sequence[Todo]) -> list[Todo]:
    """A step of a running job can meet slurm.conf as soon as it is written, so what it names must be there first."""
    old, new = (record.files.get("slurm.conf", "") for record in (proposal.situation.record, proposal.target.record))
    members = [todo for todo in todos if "slurm_config" in proposal.situation.facts[todo.task.host].stamped]
    named = [todo for todo in members if any(f"={path}" in new and f"={path}" not in old for path in todo.task.watched)]
    if not old or not (named or proposal.plan.trial):
        return []
    return [todo for todo in members if todo in named or todo.task.role in _GROUNDWORK]


def _apply(ctx: Context, title: str, record: Record, todos: Sequence[Todo]) -> None:
    if hosts := {todo.task.host for todo in todos}:
        with ctx.report.phase(title, len(hosts)) as phase:
            apply_todos(ctx, record, todos, phase.detail)
            phase.advance(len(hosts))
