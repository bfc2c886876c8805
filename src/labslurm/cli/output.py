"""Results go to stdout; progress and errors go to stderr."""

import json
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from labslurm.config.redaction import data_without_secrets, without_secrets
from labslurm.errors import LabslurmError
from labslurm.facts.text import harmless


class DataConsole(Console):
    """Text from hosts and users' files is never read as markup, by Rich or by the terminal, and shows no secret."""

    def __init__(self, **options: Any) -> None:
        super().__init__(markup=False, emoji=False, highlight=False, soft_wrap=True, **options)

    def render(self, renderable: RenderableType, options: ConsoleOptions | None = None) -> Iterator[Segment]:
        for segment in super().render(renderable, options):
            yield segment if segment.control else Segment(without_secrets(harmless(segment.text)), segment.style)


results = DataConsole()
messages = DataConsole(stderr=True)


def print_error(error: LabslurmError) -> None:
    messages.print(f"Error: {error.cause}", style="bold red")
    for line in error.evidence:
        messages.print(f"  {line}")
    if error.remedy:
        messages.print(f"Next: {error.remedy}")
    if error.log:
        messages.print(f"Full log: {error.log}", style="dim")


def print_section(title: str, lines: Iterable[str], style: str | None = "bold") -> None:
    if shown := list(lines):
        results.print(f"\n{title}", style=style)
        for line in shown:
            results.print(f"  {line}")


def print_json(value: object) -> None:
    print(json.dumps(data_without_secrets(value), indent=2))


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask_yes(question: str) -> bool:
    messages.print(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")
