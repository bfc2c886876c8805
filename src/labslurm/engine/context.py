"""What every operation that reaches hosts has at hand."""

import getpass
import os
import socket
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol

from labslurm.engine.feature import Feature
from labslurm.inventory.model import Spec
from labslurm.plan.model import Plan
from labslurm.transport.pool import ConnectionPool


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
class Context:
    spec: Spec
    pool: ConnectionPool
    report: Reporter
    features: tuple[Feature, ...]
    # Of the packed builds that this run has made or used, by name. Each record that it saves gets them.
    digests: dict[str, str] = field(default_factory=dict)
    # The variables that send a download through the proxy, once `use_proxy` has read its password.
    proxy: dict[str, str] = field(default_factory=dict, repr=False)


def author() -> str:
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{socket.gethostname()}"


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
