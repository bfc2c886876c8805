"""`labslurm sandbox`: throwaway hosts on this machine."""

import json
import os
from enum import StrEnum
from typing import Annotated, Any

import typer

from labslurm.cli.options import CommandAfterDashes
from labslurm.cli.output import messages, results
from labslurm.errors import InputError, LabslurmError

app = typer.Typer(
    help="Throwaway Debian hosts with simulated GPUs on this machine, for trying labslurm or rehearsing a change."
    "\n\nExample: sudo labslurm sandbox up",
    no_args_is_help=True,
)

DEFAULT_NAME = "demo"
HOST_WITH_CARDS = "NAME[:CARD,...]"
Name = Annotated[str, typer.Option("--name", envvar="LABSLURM_SANDBOX", help="Which sandbox.")]
HostName = Annotated[str, typer.Argument(metavar="HOST")]
HostNames = Annotated[list[str], typer.Argument(metavar="HOST...")]


class Release(StrEnum):
    BOOKWORM = "bookworm"
    TRIXIE = "trixie"


class Fault(StrEnum):
    MISMATCH = "mismatch"
    NO_DRIVER = "no-driver"
    LOST = "lost"
    HANG = "hang"
    MIG = "mig"
    RESET = "reset"
    RECOVERY = "recovery"
    REMAP = "remap"
    ECC = "ecc"
    NOISE = "noise"
    NO_UVM = "no-uvm"
    NVSWITCH = "nvswitch"


@app.command()
def up(
    name: Name = DEFAULT_NAME,
    host: Annotated[
        list[str] | None, typer.Option(metavar=HOST_WITH_CARDS, help="A compute host, in place of the usual three.")
    ] = None,
    spare: Annotated[
        list[str] | None, typer.Option(metavar=HOST_WITH_CARDS, help="A host that is left out of hosts.ini.")
    ] = None,
    release: Annotated[Release | None, typer.Option(help="The Debian release.", show_default="bookworm")] = None,
    host_release: Annotated[
        list[str] | None, typer.Option(metavar="HOST:RELEASE", help="Give that host another Debian release.")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="A Debian mirror.", show_default="this machine's")
    ] = None,
    security_mirror: Annotated[str | None, typer.Option(metavar="URL", help="A mirror of security updates.")] = None,
    vm: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST[:SERIAL,...]", help="Make that host a virtual machine, with these blank disks."),
    ] = None,
    lived_in: Annotated[
        bool, typer.Option("--lived-in", help="Give the hosts the traits of Ubuntu servers in use for years.")
    ] = False,
) -> None:
    """Boot a controller and compute hosts, and print the path of their hosts.ini.

    Example: sudo labslurm sandbox up --host gpu1:rtx4090,t4 --host cpu1
    """
    from labslurm.sandbox import lifecycle

    chosen = release.value if release else None
    wish = lifecycle.Wish(
        host or (), spare or (), chosen, mirror, security_mirror, vm or (), host_release or (), lived_in
    )
    results.print(str(lifecycle.up(name, wish, messages.print).inventory))


@app.command()
def down(
    name: Name = DEFAULT_NAME,
    purge: Annotated[bool, typer.Option("--purge", help="Remove the cached images and packages too.")] = False,
) -> None:
    """Remove the sandbox, with its hosts' disks.

    Example: sudo labslurm sandbox down
    """
    from labslurm.sandbox import lifecycle

    lifecycle.down(name, purge)
    messages.print(f"Sandbox {name} is down.")


@app.command()
def inventory(name: Name = DEFAULT_NAME) -> None:
    """Print the path of the sandbox's hosts.ini.

    Example: labslurm sandbox inventory
    """
    from labslurm.sandbox import state

    results.print(str(state.load(name).inventory))


@app.command("list")
def list_hosts(
    name: Name = DEFAULT_NAME, as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False
) -> None:
    """Show the hosts with their addresses, power states and cards.

    Example: labslurm sandbox list
    """
    from dataclasses import asdict

    from rich.table import Table

    from labslurm.sandbox import power, state

    sandbox = state.load(name)
    hosts: list[dict[str, Any]] = [
        {
            "name": host.name,
            "group": host.group or "spare",
            "address": sandbox.address(host),
            "power": "on" if power.is_on(sandbox, host) else "off",
            "cards": [asdict(card) for card in host.cards],
            "fault": host.fault,
            "vm": host.vm,
            "traits": host.traits,
        }
        for host in sandbox.hosts
    ]
    if as_json:
        results.print(json.dumps(hosts, indent=2))
        return
    table = Table("HOST", "GROUP", "ADDRESS", "POWER", "CARDS", box=None, pad_edge=False)
    for host in hosts:
        models = ", ".join(card["model"] for card in host["cards"]) or "none"
        fault = f" (broken: {host['fault']})" if host["fault"] else ""
        table.add_row(host["name"], host["group"], host["address"], host["power"], models + fault)
    results.print(table)


@app.command(cls=CommandAfterDashes)
def ssh(
    context: typer.Context,
    host: Annotated[str | None, typer.Argument(metavar="HOST", show_default="control")] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Log in to a host, or run the command given after `--` there and pass on its exit code.

    Example: labslurm sandbox ssh compute0 -- nvidia-smi -L
    """
    from labslurm.sandbox import access, power, state, system

    system.require_tools("ssh")
    sandbox = state.load(name)
    target = sandbox.host(host or state.CONTROLLER)
    if not power.is_on(sandbox, target):
        raise LabslurmError(f"{target.name} is off.", f"sudo labslurm sandbox start {target.name} --name {name}")
    os.execvp("ssh", access.ssh_command(sandbox, target, context.meta["command"]))


@app.command()
def add(
    host: Annotated[str, typer.Argument(metavar=HOST_WITH_CARDS)],
    name: Name = DEFAULT_NAME,
    release: Annotated[Release | None, typer.Option(help="Its Debian release.", show_default="the sandbox's")] = None,
) -> None:
    """Boot one more host, left out of hosts.ini, and print its address.

    Example: sudo labslurm sandbox add compute3:rtx4090
    """
    from labslurm.sandbox import lifecycle

    results.print(lifecycle.add(name, host, release.value if release else None, messages.print))


@app.command()
def stop(hosts: HostNames, name: Name = DEFAULT_NAME) -> None:
    """Shut hosts down. Their disks stay.

    Example: sudo labslurm sandbox stop compute1
    """
    from labslurm.sandbox import lifecycle

    lifecycle.switch(name, hosts, off=True, on=False)


@app.command()
def start(hosts: HostNames, name: Name = DEFAULT_NAME) -> None:
    """Turn hosts on, and wait until SSH answers.

    Example: sudo labslurm sandbox start compute1
    """
    from labslurm.sandbox import lifecycle

    lifecycle.switch(name, hosts, off=False, on=True)


@app.command()
def reboot(
    hosts: Annotated[list[str] | None, typer.Argument(metavar="HOST...", show_default="all")] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Reboot hosts, and wait until SSH answers.

    Example: sudo labslurm sandbox reboot control
    """
    from labslurm.sandbox import lifecycle

    lifecycle.switch(name, hosts or (), off=True, on=True)


@app.command()
def wipe(host: HostName, name: Name = DEFAULT_NAME) -> None:
    """Destroy a host's disk, and boot it bare with a new SSH host key.

    Example: sudo labslurm sandbox wipe control
    """
    from labslurm.sandbox import lifecycle

    lifecycle.wipe(name, host)


@app.command("gpus")
def set_gpus(
    host: HostName,
    models: Annotated[list[str], typer.Argument(metavar="CARD...", help="A model for each slot, or `none`.")],
    minors: Annotated[str | None, typer.Option(metavar="N,N...", help="The cards' minor numbers.")] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Set a host's cards. A slot whose model stays the same keeps its UUID.

    Example: sudo labslurm sandbox gpus compute0 rtx3090 rtx4090
    """
    from labslurm.sandbox import cards, gpus

    gpus.set_cards(name, host, cards.parse_models(models), None if minors is None else cards.parse_minors(minors))


@app.command("break")
def break_driver(host: HostName, fault: Fault, name: Name = DEFAULT_NAME) -> None:
    """Make a host's GPU driver fail in one of the ways that real ones do.

    Example: sudo labslurm sandbox break compute0 mismatch
    """
    from labslurm.sandbox import gpus

    gpus.set_fault(name, host, fault.value)


@app.command()
def mend(host: HostName, name: Name = DEFAULT_NAME) -> None:
    """Undo `break`.

    Example: sudo labslurm sandbox mend compute0
    """
    from labslurm.sandbox import gpus

    gpus.set_fault(name, host, None)


@app.command()
def load(
    host: HostName,
    percent: Annotated[int | None, typer.Argument(min=0, max=100, help="How busy the cards are.")] = None,
    card: Annotated[int | None, typer.Option(metavar="SLOT", help="One card, from 0.", show_default="all")] = None,
    memory: Annotated[int | None, typer.Option(metavar="MIB", min=0, help="The memory in use.")] = None,
    temperature: Annotated[int | None, typer.Option(metavar="CELSIUS", min=0, max=150, help="How hot.")] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Set what nvidia-smi says of a host's cards. What is left out stays as it is.

    Example: sudo labslurm sandbox load compute0 90 --card 1 --memory 20000 --temperature 80
    """
    from labslurm.sandbox import gpus

    if (percent, memory, temperature) == (None, None, None):
        raise InputError("There is nothing to set.", "Give a percentage, --memory or --temperature.")
    gpus.set_load(name, host, card, percent=percent, memory_mib=memory, celsius=temperature)


@app.command()
def xid(
    host: HostName,
    number: Annotated[int, typer.Argument(min=1, max=999, help="Such as 79, for a card that fell off the bus.")],
    card: Annotated[int | None, typer.Option(metavar="SLOT", help="Which, from 0.", show_default="the last")] = None,
    name: Name = DEFAULT_NAME,
) -> None:
    """Put an Xid error of a card in a host's simulated kernel log, until it reboots.

    Example: sudo labslurm sandbox xid compute0 79
    """
    from labslurm.sandbox import gpus

    gpus.log_xid(name, host, card, number)


@app.command()
def gpu_process(host: HostName, pid: int, name: Name = DEFAULT_NAME) -> None:
    """Make nvidia-smi list one of a host's processes on the first card, for as long as it lives.

    Example: sudo labslurm sandbox gpu-process compute0 1234
    """
    from labslurm.sandbox import gpus

    gpus.add_process(name, host, pid)
