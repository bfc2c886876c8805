"""`labslurm remove-node`."""

from dataclasses import replace
from typing import Annotated

import typer

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import results
from labslurm.errors import InputError


def remove_node(
    cluster: ClusterFlags, flags: ChangeFlags, name: Annotated[str, typer.Argument(help="The host, alive or dead.")]
) -> None:
    """Drain a node, wait for its jobs, take it out of the cluster and the inventory, and take its munge key.

    Example: labslurm remove-node gpu4
    """
    from labslurm.cli.summary import print_outcome
    from labslurm.inventory.edit import InventoryEdit, without_host
    from labslurm.workflows.install import change

    with flags.run(cluster, "remove-node") as (ctx, contact):
        record = contact.installed_record()
        [node] = contact.find([name])
        host = contact.hosts.get(node)
        if host and host.is_controller and (host.is_compute or node not in record.nodes):
            raise InputError(
                f"{node} is the controller, and stays in the cluster",
                "To stop it computing, take it out of the compute group in the inventory, then run this again.",
            )
        leaving = host if host and not host.is_controller else None
        edit = InventoryEdit(
            cluster.inventory, lambda text: without_host(text, leaving.name) if leaving else text, config=cluster.config
        )
        cluster.load(edit.preview())
        options = replace(flags.options("remove-node", contact), accept=frozenset(), remove=frozenset([node]))
        outcome = change(ctx, contact, options, ctx.spec.config)
        written = edit.write()
    print_outcome(outcome)
    if written:
        results.print(f"\n{node} is no longer in {cluster.inventory}.")
