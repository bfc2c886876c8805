"""`labslurm add-node`."""

from dataclasses import replace
from typing import Annotated

import typer

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import AddressOption
from labslurm.cli.output import results


def add_node(
    cluster: ClusterFlags,
    flags: ChangeFlags,
    name: Annotated[str, typer.Argument(help="The new host's name in the inventory.")],
    address: AddressOption = None,
) -> None:
    """Bring a host into the cluster as a compute node, and write it into the inventory.

    Example: labslurm add-node gpu4 --address 192.0.2.14
    """
    from labslurm.cli.summary import print_outcome
    from labslurm.inventory.edit import InventoryEdit, with_host
    from labslurm.workflows.add_node import add_host

    group = cluster.load().inventory.compute_group
    edit = InventoryEdit(cluster.inventory, lambda text: with_host(text, group, name, address), group, cluster.config)
    with flags.run(cluster, "add-node", cluster.load(edit.preview())) as (ctx, contact):
        contact.installed_record()
        options = replace(flags.options("add-node", contact), accept=frozenset())
        outcome, written = add_host(ctx, contact, options, edit)
    print_outcome(outcome)
    if written:
        results.print(f"\n{name} is now in {cluster.inventory}.")
