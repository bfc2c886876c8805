"""The `labslurm` command. Command modules import their operations late, so that `--help` stays quick."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from labslurm.cli import diagnosis, install, people, render, sandbox, usage, verify
from labslurm.cli.connecting import with_flags
from labslurm.cli.output import print_error
from labslurm.errors import LabslurmError

app = typer.Typer(
    help="Turn a lab's own GPU servers into a Slurm cluster, and keep it right.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _add(purpose: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=purpose)(with_flags(command))


_add("Change", install.install)
_add("Look", verify.verify, render.render)
for module in (diagnosis, usage, people):
    module.register(app)
app.add_typer(sandbox.app, name="sandbox", rich_help_panel="Start")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"labslurm {version('labslurm')}")
        raise typer.Exit


@app.callback()
def _root(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except LabslurmError as error:
        print_error(error)
        sys.exit(error.exit_code)
