"""`labslurm upgrade`."""

from typing import Annotated

import typer

from labslurm.catalog.series import SERIES
from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import results
from labslurm.errors import InputError


def upgrade(
    cluster: ClusterFlags,
    flags: ChangeFlags,
    to: Annotated[
        str | None,
        typer.Option(metavar="SERIES", help="The Slurm series.", show_default="slurm.version, or the cluster's own"),
    ] = None,
    cold: Annotated[
        bool,
        typer.Option("--cold", help="Wait for an empty queue, and start the new series with no accounting history."),
    ] = False,
    back: Annotated[bool, typer.Option("--back", help="Go back to the series' previous build.")] = False,
    only_plan: Annotated[bool, typer.Option("--plan", help="Show what would happen, and change nothing.")] = False,
) -> None:
    """Switch to a newer build of Slurm: with the latest security fixes, or of a later series.

    Example: labslurm upgrade
    Example: labslurm upgrade --to 24.11 --cold
    """
    from labslurm.checks.finding import refuse_faults
    from labslurm.cli.summary import print_build, print_outcome, print_stale_source
    from labslurm.cluster.series_choice import with_build
    from labslurm.engine.contact import make_contact
    from labslurm.workflows.install import preview
    from labslurm.workflows.upgrade import context_for, upgrade_or_change
    from labslurm.workflows.upgrading.choice import check_named_series, choose_switch, switch_back, switching

    if to is not None and to not in SERIES:
        raise InputError(f"--to {to} is not a Slurm series that labslurm knows", f"Name one of {', '.join(SERIES)}.")
    if back and (to or cold):
        raise InputError("--back goes with neither --to nor --cold", "Leave those out.")
    with cluster.run("upgrade", flags.yes) as ctx:
        check_named_series(ctx.spec.config, to)
        contact = make_contact(ctx, lock=None if only_plan else "upgrade", skip=flags.skipped)
        record, options = contact.installed_record(), flags.options("upgrade --back" if back else "upgrade", contact)
        switch = switch_back(record) if back else choose_switch(ctx, contact, options, to, cold)
        if switch is None:
            results.print(f"There is no newer build of Slurm {record.chosen_build.series} to be had.")
        options = switching(options, switch)
        config = with_build(ctx.spec.config, switch.new if switch else record.chosen_build)
        change = context_for(ctx, contact, options, config)
        if only_plan:
            plan = preview(change)
            ctx.report.show_plan(plan)
            refuse_faults(plan.findings)
            return
        outcome = upgrade_or_change(change)
    print_outcome(outcome)
    print_build(outcome)
    print_stale_source(ctx.spec.config, outcome.record.chosen_build)
