"""`labslurm history` and `labslurm rollback`."""

from dataclasses import replace
from typing import Annotated

import typer

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import messages, print_section, results


def history(cluster: ClusterFlags, as_json: JsonOption = False) -> None:
    """List the generations of the cluster's configuration: when, who, and what changed.

    Example: labslurm history
    """
    from labslurm.cli import json_models
    from labslurm.engine.contact import make_contact

    with cluster.run("history") as ctx:
        generations = make_contact(ctx, lock=None, only_controller=True).installed_record().generations
    if as_json:
        json_models.History.print({"generations": generations})
        return
    for generation in generations:
        current = "  (current)" if generation is generations[-1] else ""
        heading = f"{generation.number:>3}  {generation.time}  {generation.author}  {generation.command}{current}"
        results.print(heading, style="bold")
        for line in generation.changes:
            results.print(f"       {line}")


def rollback(
    cluster: ClusterFlags,
    flags: ChangeFlags,
    generation: Annotated[
        int | None, typer.Argument(help="Its number in `history`.", show_default="the last with other settings")
    ] = None,
) -> None:
    """Go back to earlier settings, with today's nodes and hardware.

    Example: labslurm rollback 3
    """
    from labslurm.cli.summary import print_outcome, print_stale_source
    from labslurm.workflows.rollback import choose_generation, edits_to_keep, settings_of
    from labslurm.workflows.upgrade import context_for, upgrade_or_change
    from labslurm.workflows.upgrading.choice import undoable_switch

    with flags.run(cluster, "rollback") as (ctx, contact):
        record = contact.installed_record()
        # A rebuild that was the last change goes back too. Any other generation gets today's Slurm.
        switch = undoable_switch(record) if generation is None else None
        earlier = record.generations[-2] if switch else choose_generation(ctx, contact, generation)
        messages.print(f"Going back to the settings of generation {earlier.number}.")
        options = replace(flags.options(f"rollback to {earlier.number}", contact), accept=frozenset(), switch=switch)
        build = switch.new if switch else record.chosen_build
        config = settings_of(ctx, earlier, build)
        print_outcome(upgrade_or_change(context_for(ctx, contact, options, config)))
    if switch:
        print_stale_source(ctx.spec.config, build)
    title = f"The next `install` undoes this, unless you edit {ctx.spec.config_path or 'labslurm.yml'}:"
    print_section(title, edits_to_keep(ctx.spec.config, config, record.defaults), style=None)
