"""What `labslurm user` and `labslurm group` share."""

import getpass
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from labslurm.cli.connecting import ClusterFlags, with_flags
from labslurm.cli.output import messages, results
from labslurm.errors import InputError
from labslurm.facts.text import printable

if TYPE_CHECKING:
    from labslurm.features.directory.importing import Imported
    from labslurm.features.directory.users import UserManager

Name = Annotated[str, typer.Argument(metavar="NAME")]
GroupName = Annotated[str, typer.Argument(metavar="GROUP")]
Names = Annotated[list[str], typer.Argument(metavar="USER")]
FromDomain = Annotated[bool, typer.Option("--from-domain", help="On AD: delete it from the whole domain.")]


def ask_password(prompt: str, twice: bool = False) -> str:
    """At the terminal, or else the next line of stdin."""
    try:
        if not sys.stdin.isatty():
            return sys.stdin.buffer.readline().decode().removesuffix("\n").removesuffix("\r")
        password = getpass.getpass(prompt)
        if twice and password and getpass.getpass("Again: ") != password:
            raise InputError("the two passwords differ", "Run this again.")
    except (UnicodeError, EOFError):
        raise InputError("the password is cut off, or is not UTF-8", "Run this again.") from None
    return password


@dataclass
class AdminFlag:
    admin: Annotated[str | None, typer.Option(metavar="NAME", help="On AD: the administrator to act as.")] = None

    def ask(self) -> tuple[str, str]:
        name = self.admin
        if name is None and sys.stdin.isatty():
            messages.print("AD administrator: ", end="")
            name = sys.stdin.readline().strip()
        password = ask_password(f"Password of {name}: ") if name else ""
        if not name or not password:
            raise InputError(
                "changing AD takes an administrator's name and password",
                "Pass --admin NAME, and the password at the prompt or as the first line of stdin.",
            )
        return name, password


@contextmanager
def changing_users(cluster: ClusterFlags, command: str, admin: AdminFlag | None) -> Iterator["UserManager"]:
    from labslurm.features.directory.users import changing

    with cluster.run(command.replace(" ", "-")) as ctx, changing(ctx, command, admin.ask if admin else None) as manager:
        if admin and admin.admin and manager.backend.source.kind == "managed":
            # The administrator's password, first on stdin, would be taken for the user's.
            raise InputError("--admin is for AD, but the cluster has the managed directory", "Leave it out.")
        yield manager


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    for row in rows:
        cells = ("-" if cell is None else printable(str(cell)) for cell in row)
        table.add_row(*map(Text, cells))
    results.print(table, soft_wrap=False)


def print_imported(imported: "Imported") -> None:
    if imported.users:
        results.print(f"Imported {', '.join(imported.users)}.")
    if imported.groups:
        results.print(f"Imported the groups {', '.join(imported.groups)}.")
    if not imported.users and not imported.groups:
        results.print("No changes: there is nothing left to import.")


def add_noun(app: typer.Typer, noun: str, functions: Iterable[Callable[..., None]]) -> None:
    verbs = typer.Typer(help=f"Manage the directory's {noun}s.\n\nExample: labslurm {noun} list", no_args_is_help=True)
    for function in functions:
        verbs.command(function.__name__.removeprefix(f"{noun}_").replace("_", "-"))(with_flags(function))
    app.add_typer(verbs, name=noun, rich_help_panel="People")
