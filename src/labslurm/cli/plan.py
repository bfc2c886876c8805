"""`labslurm plan`."""

from dataclasses import replace
from typing import Annotated

import typer

from labslurm.cli.changing import PlanFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import AdoptOption, JsonOption
from labslurm.cli.output import results

CHANGES_FOUND = 3


def plan(
    cluster: ClusterFlags,
    flags: PlanFlags,
    check: Annotated[bool, typer.Option("--check", help="Exit with 3 if there is work to do.")] = False,
    as_json: JsonOption = False,
    adopt: AdoptOption = False,
) -> None:
    """Show what `install` would do, and touch nothing.

    Example: labslurm plan --check
    """
    from labslurm.checks.finding import refuse_faults
    from labslurm.cli import json_models
    from labslurm.cli.plan_view import plan_as_json, print_plan
    from labslurm.engine.change import Change
    from labslurm.engine.contact import make_contact
    from labslurm.workflows.install import preview

    with cluster.run("plan") as ctx:
        contact = make_contact(ctx, lock=None, skip=flags.skipped)
        options = flags.options("plan", contact)
        if adopt and not contact.record.installed:
            from labslurm.workflows.adopt import preview_adoption

            found = preview_adoption(ctx, contact, replace(options, adopt=True))
        else:
            found = preview(Change(**ctx.shared(), contact=contact, options=options, config=ctx.spec.config))
    if as_json:
        json_models.Plan.print(plan_as_json(found))
    else:
        print_plan(found, whole=True)
        if not found.has_work:
            results.print("No changes.")
    if check and found.has_work:
        raise typer.Exit(CHANGES_FOUND)
    refuse_faults(found.findings, "install would refuse this")
