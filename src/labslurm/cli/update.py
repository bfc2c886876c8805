"""`labslurm update` and `labslurm reboot`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.changing import host_names
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import VerifyAsOption, YesOption
from labslurm.cli.output import results
from labslurm.errors import InputError, LabslurmError

if TYPE_CHECKING:
    from labslurm.engine.context import Context
    from labslurm.inventory.model import Spec
    from labslurm.onhost.roll_state import Roll
    from labslurm.workflows.update import Update

Hosts = Annotated[
    list[str] | None,
    typer.Argument(help="Hosts, or host lists. A controller, login host or file server is rebooted only if named."),
]


@dataclass
class RollFlags:
    only_plan: Annotated[bool, typer.Option("--plan", help="Show what would happen, and install nothing.")] = False
    yes: YesOption = False
    wait: Annotated[bool, typer.Option("--wait", help="Follow the roll to its end. Ctrl-C leaves it running.")] = False
    pause: Annotated[bool, typer.Option("--pause", help="Begin no further node, and free those that wait.")] = False
    go_on: Annotated[bool, typer.Option("--continue", help="Go on with a roll that is paused.")] = False
    cancel: Annotated[bool, typer.Option("--cancel", help="End the roll. A node that has begun is finished.")] = False
    verify_as: VerifyAsOption = None


def update(cluster: ClusterFlags, flags: RollFlags, names: Hosts = None) -> None:
    """Install the hosts' updates: at once where that is safe under running jobs, and else node by node.

    Example: labslurm update --plan
    """
    _run(cluster, flags, "update", host_names(names or ()))


def reboot(cluster: ClusterFlags, flags: RollFlags, names: Hosts = None) -> None:
    """Reboot each node once its jobs have ended, and test it.

    Example: labslurm reboot 'gpu[1-4]' --wait
    """
    _run(cluster, flags, "reboot", host_names(names or ()))


def _run(cluster: ClusterFlags, flags: RollFlags, command: str, names: list[str]) -> None:
    from labslurm.onhost.roll_state import CANCELLED, PAUSED, RUNNING
    from labslurm.workflows.updating.roll import find_unfinished, follow, steer

    asked = {PAUSED: flags.pause, RUNNING: flags.go_on, CANCELLED: flags.cancel}
    wishes = [wish for wish in asked if asked[wish]]
    if len(wishes) + flags.only_plan > 1 or (wishes and names):
        raise InputError(
            "--plan, --pause, --continue and --cancel go alone, and the last three take no host", "Give one."
        )
    spec, roll = cluster.load(), None
    if wishes or (flags.wait and not names and not flags.only_plan):
        with cluster.run(command, spec=spec) as ctx:
            roll = steer(ctx, wishes[0]) if wishes else find_unfinished(ctx)
    if roll is None:
        roll = _start(cluster, flags, command, names, spec)
    if roll and flags.wait and not (flags.pause or roll.is_over):
        with cluster.run(command, spec=spec) as ctx:
            roll = follow(ctx)
    if roll:
        _print_roll(roll)


def _start(cluster: ClusterFlags, flags: RollFlags, command: str, names: list[str], spec: "Spec") -> "Roll | None":
    from labslurm.cli.summary import print_tests
    from labslurm.engine.contact import make_contact
    from labslurm.workflows import update as operation
    from labslurm.workflows.updating.servers import await_boots

    def begin(ctx: "Context") -> "Update":
        contact = make_contact(ctx, lock=None if flags.only_plan else command)
        contact.installed_record()
        return operation.Update(
            **ctx.shared(),
            contact=contact,
            command=command,
            named=contact.find(names),
            verify_as=flags.verify_as,
            only_plan=flags.only_plan,
        )

    with cluster.run(command, flags.yes, spec) as ctx:
        operation.update(run := begin(ctx), lambda it: _confirm(it, cluster.verbose))
    if run.rebooting:
        await_boots(run.report, run.rebooting)
        plan = run.plan
        with cluster.run(command, flags.yes, spec) as ctx:
            operation.finish_after_reboots(run := begin(ctx), plan)
    print_tests(run.tests)
    return run.roll


def _confirm(run: "Update", lists_all: bool) -> None:
    from labslurm.cli.update_view import print_plan

    print_plan(run.plan, run.spec.config.updates.max_out_percent, lists_all)
    results.print()
    if run.has_work:
        run.report.confirm("Go ahead?", needs_yes=True)
    elif not (run.plan.at_once or run.plan.turns):
        results.print("There is nothing to install, and no node to reboot.")


def _print_roll(roll: "Roll") -> None:
    from labslurm.cli.update_view import roll_lines
    from labslurm.onhost.roll_state import FAILED

    for line in roll_lines(roll):
        results.print(line)
    if not roll.is_over:
        results.print(f"It runs on {roll.controller}, whether or not this machine is on. `labslurm status` shows it.")
    if failed := roll.at(FAILED):
        raise LabslurmError(f"{failed[0]}: {roll.members[failed[0]].detail}")
