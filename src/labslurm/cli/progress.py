"""Progress on stderr: a live line for each phase on a terminal, and plain lines elsewhere."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from labslurm.cli.output import ask_yes, has_terminal, messages
from labslurm.cli.plan_view import print_plan
from labslurm.errors import LabslurmError
from labslurm.plan.model import Plan

PLAIN_UPDATE_SECONDS = 30


class PhaseLine:
    def __init__(self, title: str, hosts: int, live: bool) -> None:
        self._title, self._hosts, self._live = title, hosts, live
        self._done, self._detail = 0, ""
        self._started = self._printed = time.monotonic()
        self._spinner = Spinner("dots")

    def advance(self, hosts: int = 1) -> None:
        self._done += hosts

    def detail(self, text: str) -> None:
        self._detail = text
        if not self._live and time.monotonic() - self._printed > PLAIN_UPDATE_SECONDS:
            self._printed = time.monotonic()
            messages.print(f"...  {self.summary()}: {text}")

    def summary(self) -> str:
        hosts = f"{self._done}/{self._hosts} hosts, " if self._hosts else ""
        return f"{self._title} ({hosts}{time.monotonic() - self._started:.1f} s)"

    def __rich__(self) -> Spinner:
        self._spinner.update(text=Text.assemble("   ", self.summary(), (f" {self._detail}", "dim"), no_wrap=True))
        return self._spinner


class Terminal:
    def __init__(self, yes: bool = False, verbose: bool = False, log: Callable[[str], None] = lambda _: None) -> None:
        self.assumes_yes, self._verbose, self._log = yes, verbose, log
        self._live = messages.is_terminal and not messages.is_dumb_terminal and not os.environ.get("NO_COLOR")

    @contextmanager
    def phase(self, title: str, hosts: int = 0) -> Iterator[PhaseLine]:
        line = PhaseLine(title, hosts, self._live)
        mark = Text("FAIL", "red")
        try:
            self._log(f"begin {title}")
            self.verbose(f"begin {title}")
            with Live(line, console=messages, transient=True, refresh_per_second=8) if self._live else nullcontext():
                yield line
            mark = Text("ok  ", "green")
        except KeyboardInterrupt:
            mark = Text("stop", "yellow")
            raise
        finally:
            self._log(f"{mark} {line.summary()}")
            messages.print(mark, line.summary())

    def note(self, text: str) -> None:
        messages.print(text)

    def warn(self, text: str) -> None:
        messages.print(f"Warning: {text}", style="yellow")

    def verbose(self, text: str) -> None:
        if self._verbose:
            messages.print(text, style="dim")

    def show_plan(self, plan: Plan) -> None:
        print_plan(plan)

    def confirm(self, question: str, needs_yes: bool) -> None:
        if self.assumes_yes:
            return
        if has_terminal():
            if not ask_yes(question):
                raise LabslurmError("stopped at your word")
        elif needs_yes:
            raise LabslurmError(
                "this change drains, hides, removes or turns off something, and there is no terminal to ask on",
                "If the plan above is what you want, pass --yes.",
            )
