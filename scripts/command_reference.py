"""Prints docs/reference/commands.md, from the commands themselves."""

import re
from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from labslurm.cli.app import app

_HEAD = """# Commands

Results go to stdout and progress to stderr. [Installing](../getting-started/install.md#when-it-fails) lists the
exit codes, and [Configuration](configuration.md) the keys of `labslurm.yml`.
"""
_EXAMPLE = re.compile(r"^ *Example: (.+)$", re.MULTILINE)


def examples(command: Any) -> list[str]:
    """The lines of a command's docstring that begin with `Example: `."""
    return _EXAMPLE.findall(command.help)


def reference() -> str:
    commands = dict(_leaves("labslurm", get_command(app)))
    # Flags that many commands take are described once.
    connecting = _rows(commands["labslurm history"], without={"--json"})
    shared = {"connection": connecting, "change": _rows(commands["labslurm install"], without=set(connecting))}
    text = [_HEAD, *(f"## The {name} flags\n\n{_table(rows)}" for name, rows in shared.items())]
    for name, command in commands.items():
        rows = _rows(command)
        taken = [group for group, flags in shared.items() if flags.items() <= rows.items()]
        own = {flag: meaning for flag, meaning in rows.items() if not any(flag in shared[group] for group in taken)}
        summary = " ".join(_EXAMPLE.sub("", command.help).split())
        shown = "".join(f"{example}\n" for example in examples(command))
        takes = f" It takes the {' and '.join(taken)} flags." if taken else ""
        text += [f"## `{name}`\n\n{summary}{takes}\n\n```sh\n{shown}```\n", *([_table(own)] if own else [])]
    return "\n".join(text)


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    for word, inner in getattr(command, "commands", {}).items():
        if not inner.hidden:
            yield from _leaves(f"{name} {word}", inner)
    if not hasattr(command, "commands"):
        yield name, command


def _rows(command: Any, without: set[str] | None = None) -> dict[str, str]:
    rows = {_spelling(parameter): _meaning(parameter) for parameter in command.params if not parameter.hidden}
    return {flag: meaning for flag, meaning in rows.items() if flag not in (without or ())}


def _spelling(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        word = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
        return word if parameter.required else f"[{word}]"
    value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
    return ", ".join(parameter.opts) + value


def _meaning(parameter: Any) -> str:
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    return (parameter.help or "") + (f" Default: {default}." if default else "")


def _table(rows: dict[str, str]) -> str:
    cells = [[text.replace("|", "\\|") for text in row] for row in rows.items()]
    return "| Flag or argument | Meaning |\n|---|---|\n" + "".join(f"| `{flag}` | {text} |\n" for flag, text in cells)


if __name__ == "__main__":
    print(reference(), end="")
