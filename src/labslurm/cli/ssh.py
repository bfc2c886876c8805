"""`labslurm ssh`."""

import os
import shlex
import sys
from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.errors import InputError, LabslurmError


def ssh(
    context: typer.Context,
    cluster: ClusterFlags,
    host: Annotated[str | None, typer.Argument(metavar="HOST", show_default="the login host")] = None,
) -> None:
    """Log in with the inventory's settings, or run the command after `--` and pass on its exit code.

    Example: labslurm ssh gpu2 -- nvidia-smi -L
    """
    from labslurm.transport.openssh import ssh_command, ssh_environment

    inventory = cluster.load().inventory
    known = {(member.slurm_name or name).lower(): member for name, member in inventory.hosts.items()}
    known |= {name.lower(): member for name, member in inventory.hosts.items()}
    if host is not None and host.lower() not in known:
        listing = ", ".join(list(inventory.hosts)[:12])
        raise InputError(f"{host} is not a host of this cluster", f"Name one of {listing}. A command goes after `--`.")
    connection = (known[host.lower()] if host else [*inventory.login, inventory.controller][0]).connection
    words = context.meta["command"]
    # A single word is a line for the shell, and several are a command with its arguments.
    line = [shlex.join(words)] if len(words) > 1 else words
    if connection.local:
        argv = [os.environ.get("SHELL", "/bin/sh"), *(["-c", *line] if line else [])]
    else:
        on_terminal = sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
        argv = [*ssh_command(connection, *(["-t", "-oBatchMode=no"] if on_terminal else [])), *line]
    try:
        os.execvpe(argv[0], argv, ssh_environment(connection))
    except OSError as error:
        raise LabslurmError(f"{argv[0]} cannot be run here: {error.strerror}", "Install openssh-client.") from None
