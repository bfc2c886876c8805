"""`labslurm refresh-gres`."""

from dataclasses import replace
from typing import Annotated

import typer

from labslurm.cli.changing import ChangeFlags, host_names
from labslurm.cli.connecting import ClusterFlags


def refresh_gres(
    cluster: ClusterFlags,
    flags: ChangeFlags,
    names: Annotated[list[str] | None, typer.Argument(help="The nodes to read again.", show_default="all")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Also clear a drain that a person set on them.")] = False,
) -> None:
    """Read nodes' GPUs again after a swap, and put the new cards in service.

    Example: labslurm refresh-gres gpu2
    """
    from labslurm.cli.summary import print_outcome
    from labslurm.workflows.install import change

    with flags.run(cluster, "refresh-gres") as (ctx, contact):
        contact.installed_record()
        nodes = contact.find_nodes(host_names(names)) if names else None
        options = replace(flags.options("refresh-gres", contact), accept=nodes, resume=resume)
        print_outcome(change(ctx, contact, options, ctx.spec.config))
