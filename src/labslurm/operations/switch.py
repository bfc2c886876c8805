"""Putting a new configuration in force: the drains, the files in their order, and the restarts."""

from collections.abc import Sequence

from labslurm.checks.finding import refuse_faults
from labslurm.cluster.record import Record
from labslurm.operations.apply import apply_todos
from labslurm.operations.canary import try_on_one_node, wait_for_room
from labslurm.operations.daemons import restart_daemons, stamp_loaded
from labslurm.operations.drains import hold, wait_until_empty
from labslurm.operations.part import Moment
from labslurm.operations.ports import check_ports
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.plan.intent import Intent
from labslurm.plan.model import Todo
from labslurm.plan.safety import check_queue
from labslurm.plan.service import CHANGING, TRYING
from labslurm.remote import slurm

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


def parts_act(moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
    return sum(part.at(moment, run, intent, proposal) for part in run.parts) > 0


def drain_for_change(run: Run, intent: Intent, proposal: Proposal) -> None:
    plan, target = proposal.plan, proposal.target
    controller = target.record.controller
    if slurm.answers(run.fleet[controller]):
        at_once = {name: reason for name, reason in plan.holds.items() if reason != TRYING}
        hold(run, controller, {**at_once, **dict.fromkeys(plan.drains, CHANGING)})
        if plan.drains:
            wait_until_empty(run, controller, plan.drains, intent.wait_seconds)
        if plan.trial:
            hold(run, controller, {name: reason for name, reason in plan.holds.items() if reason == TRYING})
            wait_for_room(run, intent, proposal, plan.trial)
        # Jobs have been submitted since the plan was made.
        state = slurm.read_state(run.fleet[controller])
        partitions = [partition.name for partition in target.cluster.partitions]
        refuse_faults(check_queue(state, partitions, state.nodes.keys() - target.record.nodes.keys(), plan.renamed))


def switch_config(run: Run, intent: Intent, proposal: Proposal) -> None:
    """Put the new configuration in force."""
    plan, target = proposal.plan, proposal.target
    todos = [todo for todo in plan.todos if todo.step.stage == "configure"]
    first = _before_the_config(proposal, todos)
    _apply(run, "Placing what the new settings name", target.record, first)
    if plan.trial:
        try_on_one_node(run, intent, proposal, plan.trial)
    # Else one that the GPU check holds back would start by itself, and register against the old configuration.
    restarting = {
        name
        for name in plan.restarts.slurmds
        if name in plan.drains and proposal.situation.facts[name].units["slurmd"].exists
    }
    run.fleet.each(restarting, lambda session: session.must("systemctl", "stop", "slurmd", timeout=120))
    # Running jobs call srun, which must not be newer than the daemons.
    last = [todo for todo in todos if plan.switch and not plan.switch.cold and todo.step.role in _COMMAND_ROLES]
    _apply(run, "Configuring hosts", target.record, [todo for todo in todos if todo not in (*first, *last)])
    opened = [todo.step.host for todo in todos if todo.step.role == "firewall"]
    refuse_faults(check_ports(run, target.record, plan.added, opened), "even with its own firewall opened")
    parts_act("configured", run, intent, proposal)
    if plan.restarts:
        restart_daemons(run, target, plan)
    stamp_loaded(run, target)
    _apply(run, "Switching Slurm's commands", target.record, last)
    parts_act("started", run, intent, proposal)


def _before_the_config(proposal: Proposal, todos: Sequence[Todo]) -> list[Todo]:
    """A step of a running job can meet slurm.conf as soon as it is written, so what it names must be there first."""
    old, new = (record.files.get("slurm.conf", "") for record in (proposal.situation.record, proposal.target.record))
    members = [todo for todo in todos if "slurm_config" in proposal.situation.facts[todo.step.host].stamped]
    named = [todo for todo in members if any(f"={path}" in new and f"={path}" not in old for path in todo.step.watched)]
    if not old or not (named or proposal.plan.trial):
        return []
    return [todo for todo in members if todo in named or todo.step.role in _GROUNDWORK]


def _apply(run: Run, title: str, record: Record, todos: Sequence[Todo]) -> None:
    if hosts := {todo.step.host for todo in todos}:
        with run.report.phase(title, len(hosts)) as phase:
            apply_todos(run, record, todos, phase.detail)
            phase.advance(len(hosts))
