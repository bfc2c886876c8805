"""`labslurm trust`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import AddressOption
from labslurm.cli.output import ask_yes, has_terminal, results
from labslurm.errors import InputError

if TYPE_CHECKING:
    from labslurm.checks.finding import Finding
    from labslurm.inventory.model import Host

TrustOption = Annotated[bool, typer.Option("--yes", "-y", help="Record new host keys without asking.")]


def trust(
    cluster: ClusterFlags,
    names: Annotated[
        list[str] | None, typer.Argument(help="Hosts, in the inventory or about to be added.", show_default="all")
    ] = None,
    address: AddressOption = None,
    yes: TrustOption = False,
) -> None:
    """Show and record the hosts' SSH keys. With -k, also install your public key on them.

    Example: labslurm trust --ask-pass
    Example: labslurm trust gpu4 --address 192.0.2.14
    """
    from labslurm.checks.finding import refuse_faults
    from labslurm.inventory.edit import InventoryEdit, with_host

    if address and len(names or ()) != 1:
        raise InputError("--address needs exactly one host", "Run `labslurm trust NAME --address ADDR`.")
    inventory = cluster.load().inventory
    known = {alias: host for host in inventory.hosts.values() for alias in (host.slurm_name, host.name)}
    hosts = [] if names else list(inventory.hosts.values())
    for name in names or ():
        if name in known and not address:
            hosts.append(known[name])
        else:
            # A host that is about to be added is reached as it will be: with its group's variables.
            adding = partial(with_host, group=inventory.compute_group, name=name, address=address)
            edit = InventoryEdit(cluster.inventory, adding, inventory.compute_group, cluster.config)
            hosts.append(cluster.load(edit.texts()).inventory.hosts[name])
    refuse_faults(trust_hosts(hosts, yes), "any other host is done")


def trust_hosts(hosts: "list[Host]", yes: bool) -> "list[Finding]":
    from labslurm.workflows import trust as operation

    return operation.trust_hosts(
        {host.name: host.connection for host in hosts},
        results.print,
        lambda question: yes or (has_terminal() and ask_yes(question)),
    )
