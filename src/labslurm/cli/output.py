"""Results go to stdout; progress and errors go to stderr."""

import json
import sys

from rich.console import Console

from labslurm.errors import LabslurmError

# Text from hosts and users' files is never read as markup.
results = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
messages = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)


def print_error(error: LabslurmError) -> None:
    messages.print(f"Error: {error.cause}", style="bold red")
    for line in error.evidence:
        messages.print(f"  {line}")
    if error.remedy:
        messages.print(f"Next: {error.remedy}")
    if error.log:
        messages.print(f"Full log: {error.log}", style="dim")


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_yes(question: str) -> bool:
    messages.print(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
