"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

DEFAULT_INVENTORY = Path("hosts.ini")

InventoryOption = Annotated[Path, typer.Option("--inventory", "-i", help="The Ansible inventory of the cluster.")]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The cluster's settings.", show_default="labslurm.yml beside the inventory"),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
AdoptOption = Annotated[
    bool, typer.Option("--adopt", help="Take over the Slurm cluster that the hosts already are, with its jobs.")
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking, drains and removals included.")]
VerifyAsOption = Annotated[
    str | None,
    typer.Option("--as", metavar="USER", help="Run the test jobs as this user.", show_default="the SSH account"),
]
AddressOption = Annotated[
    str | None, typer.Option("--address", metavar="ADDR", help="Its address, if its name does not resolve.")
]


class PlainHelp(TyperGroup):
    """Typer's help would say `--yes <bool>`, as if a flag took a value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _show_flags_bare(self, ctx)
        return super().parse_args(ctx, args)


def _show_flags_bare(command: Any, context: Any) -> None:
    for parameter in command.get_params(context):
        if parameter.param_type_name == "option" and parameter.is_flag:
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _show_flags_bare(inner, context)


class CommandAfterDashes(TyperCommand):
    """Splits at `--` before parsing, which would take the command's first word for an omitted HOST."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        dashes = args.index("--") if "--" in args else len(args)
        ctx.meta["command"] = args[dashes + 1 :]
        return super().parse_args(ctx, args[:dashes])
