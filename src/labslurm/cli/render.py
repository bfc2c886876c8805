"""`labslurm render`."""

from pathlib import Path
from typing import Annotated

import typer

from labslurm.cli.options import DEFAULT_INVENTORY, ConfigOption, InventoryOption
from labslurm.cli.output import messages, results


def render(
    facts: Annotated[Path, typer.Option(metavar="DIR", help="The hosts' facts, as `labslurm facts` saves them.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    inventory: InventoryOption = DEFAULT_INVENTORY,
    config: ConfigOption = None,
) -> None:
    """Write slurm.conf, gres.conf and cgroup.conf from saved facts. No host is contacted.

    Example: labslurm render --facts facts --out rendered
    """
    from labslurm.inventory.load import load_spec
    from labslurm.workflows.features import all_features
    from labslurm.workflows.render import render_saved_facts

    cluster, written = render_saved_facts(load_spec(inventory, config, connect=False), facts, out, all_features())
    for warning in cluster.warnings:
        messages.print(f"Warning: {warning}", style="yellow")
    for path in written:
        results.print(str(path))
