"""The `labslurm` command. Command modules import their workflows late, so that `--help` stays quick."""

import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from labslurm.cli import (
    add_node,
    alerts,
    backup,
    doctor,
    drain,
    facts,
    group,
    history,
    init,
    install,
    logs,
    move_controller,
    plan,
    refresh_gres,
    remove_node,
    render,
    report,
    reserve,
    rotate_key,
    sandbox,
    ssh,
    status,
    trust,
    uninstall,
    update,
    upgrade,
    usage,
    user,
    verify,
)
from labslurm.cli.connecting import with_flags
from labslurm.cli.options import CommandAfterDashes, PlainHelp
from labslurm.cli.output import print_error
from labslurm.errors import LabslurmError

app = typer.Typer(
    help="Turn a lab's own GPU servers into a Slurm cluster, and keep it right.\n\nExample: labslurm init",
    cls=PlainHelp,
    context_settings={"help_option_names": ["--help", "-h"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


def _add(purpose: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=purpose)(with_flags(command))


_add("Start", init.init, trust.trust)
_add("Change", plan.plan, install.install, add_node.add_node, remove_node.remove_node, refresh_gres.refresh_gres)
_add("Change", drain.drain, drain.resume, reserve.reserve, history.history, history.rollback)
_add("Look", status.status, alerts.alerts, doctor.doctor, verify.verify)
_add("Look", facts.facts, render.render, logs.logs, usage.usage, report.report)
app.command(rich_help_panel="Look", cls=CommandAfterDashes)(with_flags(ssh.ssh))
_add("Years on", upgrade.upgrade, backup.backup, backup.restore, rotate_key.rotate_key, uninstall.uninstall)
_add("Years on", move_controller.move_controller, update.update, update.reboot)
user.register(app)
group.register(app)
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


def run() -> None:
    try:
        app()
    except LabslurmError as error:
        print_error(error)
        sys.exit(error.exit_code)
    except OSError as error:
        print_error(LabslurmError(f"on this machine: {error}", "Fix that, then run the same command again."))
        sys.exit(LabslurmError.exit_code)
