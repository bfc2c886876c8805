"""Printing. Other users' text reaches the terminal only through here."""

from __future__ import annotations

import os
import pwd
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TextIO


def user_name() -> str:
    return pwd.getpwuid(os.getuid()).pw_name


def printable(text: str) -> str:
    """With no character that a terminal would obey."""
    return text if text.isprintable() else "".join(it if it.isprintable() else "?" for it in text)


def command_line(command: Sequence[str]) -> str:
    """As a person would quote it: shlex writes a quote within quotes as five characters."""

    def quoted(word: str) -> str:
        return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)

    return " ".join(map(quoted, command))


def say(*lines: str, file: TextIO | None = None) -> None:
    """Hints name this program as it was called, since `lab` may be another."""
    text = "\n".join(map(printable, lines))
    if os.path.basename(sys.argv[0]) == "labslurm-lab":
        text = text.replace("`lab ", "`labslurm-lab ")
    print(text, file=file, flush=True)


def note(*lines: str) -> None:
    say(*lines, file=sys.stderr)


def say_json(report: Mapping[str, object]) -> None:
    import json  # Only here, since `lab why` starts sooner without it.

    print(json.dumps(report, indent=2))


def iso(moment: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else None


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
