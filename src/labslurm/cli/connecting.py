"""The flags of every command that reaches a cluster, and the run that they open."""

import functools
import getpass
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labslurm.cli.options import DEFAULT_INVENTORY, ConfigOption, InventoryOption
from labslurm.cli.output import messages
from labslurm.errors import LabslurmError

if TYPE_CHECKING:
    from labslurm.engine.context import Context
    from labslurm.inventory.model import Access, Spec


def _flag(*names: str, help: str, **more: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Connecting", **more)


@dataclass
class ClusterFlags:
    inventory: InventoryOption = DEFAULT_INVENTORY
    config: ConfigOption = None
    user: Annotated[str | None, _flag("--user", "-u", help="Log in as this user.")] = None
    private_key: Annotated[Path | None, _flag("--private-key", help="Log in with this key.")] = None
    ask_pass: Annotated[bool, _flag("--ask-pass", "-k", help="Ask for the SSH password.")] = False
    ask_become_pass: Annotated[bool, _flag("--ask-become-pass", "-K", help="Ask for the sudo password.")] = False
    ask_vault_pass: Annotated[bool, _flag("--ask-vault-pass", "-J", help="Ask for the vault's password.")] = False
    vault_password_file: Annotated[
        list[Path] | None, _flag("--vault-password-file", help="Read the vault's password from this file.")
    ] = None
    forks: Annotated[int, _flag("--forks", "-f", min=1, help="How many hosts to work on at once.")] = 25
    verbose: Annotated[bool, _flag("--verbose", "-v", help="Show each command, and Ansible's own output.")] = False

    @functools.cached_property
    def access(self) -> "Access":
        from labslurm.inventory.model import Access

        return Access(
            user=self.user,
            key_file=self.private_key,
            password=ask_password("SSH password: ") if self.ask_pass else None,
            become_password=ask_password("sudo password: ") if self.ask_become_pass else None,
            vault_password=ask_password("Vault password: ") if self.ask_vault_pass else None,
            vault_password_files=tuple(self.vault_password_file or ()),
        )

    def load(self, texts: str | dict[Path, str] | None = None) -> "Spec":
        from labslurm.inventory.files import read_inventory
        from labslurm.inventory.load import load_spec

        # Read first, so that nobody types a password only to hear that there is no inventory.
        texts = texts or read_inventory(self.inventory, self.config)
        return load_spec(self.inventory, self.config, self.access, text=texts)

    @contextmanager
    def run(self, command: str, yes: bool = False, spec: "Spec | None" = None) -> Iterator["Context"]:
        from labslurm.cli.progress import Terminal
        from labslurm.engine.context import Context
        from labslurm.transport.log import RunLog
        from labslurm.transport.pool import ConnectionPool
        from labslurm.transport.troubles import explain
        from labslurm.transport.unexpected import unexpected_errors
        from labslurm.workflows.features import all_features

        spec = spec or self.load()
        log = RunLog(command, Terminal(verbose=self.verbose).verbose)
        terminal = Terminal(yes, self.verbose, log.write)
        with ConnectionPool(log, self.forks, terminal.note) as pool:
            try:
                with unexpected_errors(log):
                    yield Context(spec, pool, terminal, all_features())
            except LabslurmError as error:
                explain(pool, error)
                log.write("\n".join((error.cause, *error.evidence)))
                error.log = log.path
                raise
            except KeyboardInterrupt:
                messages.print("Stopping the work on the hosts. The same command finishes it.")
                raise


def ask_password(prompt: str) -> str:
    try:
        return getpass.getpass(prompt)
    except EOFError:
        raise LabslurmError("a password was asked for, but there is no terminal", "Keep it in a vault.") from None


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each parameter that is a dataclass as flags, so that commands can share them."""
    parameters = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in parameters.items() if hasattr(p.annotation, "__dataclass_fields__")}
    shown = [parameter for name, parameter in parameters.items() if name not in groups] + [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for group in groups.values()
        for field in fields(group)
    ]

    @functools.wraps(command)
    def gathered(**values: Any) -> None:
        made = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        command(**made, **values)

    gathered.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return gathered
