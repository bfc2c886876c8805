"""What every command that reaches hosts has at hand."""

from __future__ import annotations

import getpass
import os
import socket
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from labslurm.inventory.model import Spec
from labslurm.plan.model import Plan
from labslurm.plan.roles import FIRST_ROLES, JOB_SCRIPTS, Role
from labslurm.plan.tasks import Task
from labslurm.transport.pool import ConnectionPool

if TYPE_CHECKING:
    from labslurm.engine.feature import Feature


class Progress(Protocol):
    def advance(self, hosts: int = 1) -> None: ...

    def detail(self, text: str) -> None: ...


class Reporter(Protocol):
    assumes_yes: bool

    def phase(self, title: str, hosts: int = 0) -> AbstractContextManager[Progress]: ...
    def note(self, text: str) -> None: ...
    def warn(self, text: str) -> None: ...
    def verbose(self, text: str) -> None: ...
    def show_plan(self, plan: Plan) -> None: ...
    def confirm(self, question: str, needs_yes: bool) -> None:
        """Return only if the change may go ahead."""


@dataclass
class Context:
    spec: Spec
    pool: ConnectionPool
    report: Reporter
    features: tuple[Feature, ...]
    # Of the packed builds that this run has made or used, by name. Each record that it saves gets them.
    digests: dict[str, str] = field(default_factory=dict)
    # The variables that send a download through the proxy, once `use_proxy` has read its password.
    proxy: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def has_work(self) -> bool:
        return True

    @cached_property
    def roles(self) -> dict[str, Role]:
        """In the order of their plays."""
        return {it.name: it for it in (*FIRST_ROLES, *(it for each in self.features for it in each.roles), JOB_SCRIPTS)}

    def role(self, task: Task) -> Role:
        return self.roles.get(task.role) or Role(task.role)

    def shared(self) -> dict[str, Any]:
        """For the context of a workflow. It gets features of its own, since they remember what they have seen."""
        own = {it.name: getattr(self, it.name) for it in fields(Context)}
        return own | {"features": tuple(type(feature)() for feature in self.features)}

    def without_features(self) -> Context:
        return Context(self.spec, self.pool, self.report, (), self.digests, self.proxy)


def author() -> str:
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{socket.gethostname()}"


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())
