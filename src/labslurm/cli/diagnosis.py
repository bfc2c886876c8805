"""The commands that tell what is going on."""

import typer

from labslurm.cli import doctor, logs, ssh, status
from labslurm.cli.connecting import with_flags
from labslurm.cli.sandbox import _CommandAfterDashes


def register(app: typer.Typer) -> None:
    for command in (status.status, doctor.doctor, logs.logs):
        app.command(rich_help_panel="Look")(with_flags(command))
    app.command(rich_help_panel="Look", cls=_CommandAfterDashes)(with_flags(ssh.ssh))
