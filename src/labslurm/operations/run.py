"""What every operation that reaches hosts has at hand."""

import getpass
import os
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from labslurm.operations.part import Part
from labslurm.plan.model import Plan
from labslurm.remote.fleet import Fleet
from labslurm.spec.model import Spec

Result = TypeVar("Result")


class Phase(Protocol):
    def advance(self, hosts: int = 1) -> None: ...
    def detail(self, text: str) -> None: ...


class Reporter(Protocol):
    assumes_yes: bool

    def phase(self, title: str, hosts: int = 0) -> AbstractContextManager[Phase]: ...
    def note(self, text: str) -> None: ...
    def warn(self, text: str) -> None: ...
    def verbose(self, text: str) -> None: ...
    def show_plan(self, plan: Plan) -> None: ...
    def confirm(self, question: str, needs_yes: bool) -> None:
        """Return only if the change may go ahead."""


@dataclass(frozen=True)
class Run:
    spec: Spec
    fleet: Fleet
    report: Reporter
    parts: tuple[Part, ...]
    # Of the packed builds that this run has made or used, by name. Each record that it saves gets them.
    digests: dict[str, str] = field(default_factory=dict)
    # The variables that send a download through the proxy, once `use_proxy` has read its password.
    proxy: dict[str, str] = field(default_factory=dict, repr=False)


def author() -> str:
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{socket.gethostname()}"


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())


def poll(look: Callable[[], Result | None], seconds: float, longest_pause: float = 1) -> Result | None:
    """Look until there is an answer or the time is up, quickly at first."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (answer := look()) and time.monotonic() < deadline:
        time.sleep(min(pause, max(0, deadline - time.monotonic())))
        pause = min(pause * 1.5, longest_pause)
    return answer
