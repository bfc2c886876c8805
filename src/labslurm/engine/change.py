"""All that the phases and features of one change share."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.restoring import Restoring
from labslurm.facts.slurm import SlurmState
from labslurm.plan.make import Target
from labslurm.plan.model import Plan, Todo
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

Validated = tuple[Record, Iterable[Finding]]


@dataclass(frozen=True)
class Proposal:
    situation: Situation
    target: Target
    plan: Plan


@dataclass(frozen=True)
class Outcome:
    changed: bool
    first_install: bool
    record: Record
    cluster: Cluster
    state: SlurmState
    tests: tuple[TestResult, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(kw_only=True)
class Change(Context):
    """A workflow that adds to the plan does so in a subclass, with `validate`, `tasks` and `amend_plan`."""

    contact: Contact
    options: ChangeOptions
    config: Config
    restoring: Restoring | None = None
    situation: Situation = field(init=False)
    # The plan as it was shown, and as it is now: it is made again once hosts can tell more.
    agreed: Proposal = field(init=False)
    proposal: Proposal = field(init=False)
    needs_replan: bool = False
    record: Record = field(init=False)  # as it will be once the change is made
    touched: set[str] = field(default_factory=set)
    failed_before: Collection[str] | None = None  # users' jobs
    tests: tuple[TestResult, ...] = ()
    notes: list[str] = field(default_factory=list)  # for the end of a first install
    outcome: Outcome = field(init=False)

    @property
    def has_work(self) -> bool:
        return self.agreed.plan.has_work

    @property
    def plan(self) -> Plan:
        return self.proposal.plan

    @property
    def controller(self) -> Session:
        return self.pool[self.contact.controller]

    def propose(self, proposal: Proposal) -> None:
        self.proposal, self.situation, self.record = proposal, proposal.situation, proposal.target.record

    def todos(self, *roles: str) -> list[Todo]:
        return [todo for todo in self.plan.todos if todo.task.role in roles]

    def amend(self, plan: Plan) -> None:
        self.proposal = replace(self.proposal, plan=plan)

    def add_to_plan(self, note: str) -> None:
        self.amend(replace(self.plan, notes=(*self.plan.notes, note)))

    def validate(self, situation: Situation, record: Record) -> Validated:
        return record, ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        return ()

    def amend_plan(self) -> None:
        pass
