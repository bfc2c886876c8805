"""How something that a cluster has beyond Slurm itself, such as a directory or accounting, joins the workflows."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Requirement, Task
from labslurm.render.settings import Section
from labslurm.transport.session import Session

Stage = Literal[
    "planned",  # a plan has been made, and may be amended; nothing is to be changed
    "waking",  # the plan is agreed
    "begin",  # the hosts are awake, and no role has run
    "drained",  # the nodes in `plan.drains` are empty
    "switching",  # the plan is final, and the daemons still run as they did
    "configured",  # the files are in place, and the daemons have not loaded them
    "started",  # the daemons are healthy, and new nodes are still drained
    "verified",
    "finished",  # also where there was nothing to do
]
Action = TypeVar("Action", bound=Callable[[Any, Change], None])
_STAGES: dict[object, Stage] = {}


def at(stage: Stage) -> Callable[[Action], Action]:
    """Marks a feature's method as a task in Python. Until "drained", it may set `ctx.needs_replan`."""

    def mark(method: Action) -> Action:
        _STAGES[method] = stage
        return method

    return mark


@dataclass(frozen=True)
class Removal:
    """Hosts that leave. `for_good` says that the whole cluster goes, and that its servers still serve meanwhile."""

    record: Record
    stamped: Mapping[str, Collection[str]]
    for_good: bool

    def having(self, role: str) -> list[str]:
        return [host for host, roles in self.stamped.items() if role in roles]


class Feature:
    """Each run has its own instance of every feature, turned on or not. One that is off must cost no round trip."""

    name: ClassVar[str]
    roles: ClassVar[tuple[Role, ...]] = ()  # in the order of their plays
    needs: ClassVar[tuple[str, ...]] = ()  # the features that must act before it

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Any:
        """Read what it needs from one host. Anything but None is kept in `situation.seen[name][host]`."""

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        """The preflight, which changes nothing and may run twice. It may keep choices in `record.parts[name]`."""
        return record, ()

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        """Its keys. `labslurm render` asks too, so they cannot depend on a host."""
        return ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Requirement]:
        """What it wants on one host. Once turned off, it undoes the roles that are still in `facts.stamped`."""
        return ()

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterable[TestResult]:
        """Its tests on nodes that have room for a job, which `verifier.job` runs."""
        return ()

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        """Its tests that need no job, so that they also run on busy nodes."""
        return ()

    def job_options(self, verifier: Verifier) -> Iterable[str]:
        """Options that every test job needs, asked for just before the first is submitted."""
        return ()

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        """What `doctor` should say of it, beyond a role that has work to do. It changes nothing."""
        return ()

    def data(self, record: Record, is_controller: bool) -> Iterable[DataSet]:
        """What `uninstall` keeps, `backup` saves and `restore` puts back."""
        return ()

    def validate_removal(self, ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterable[Finding]:
        """What stands in the way of an uninstall. It changes nothing."""
        return ()

    def remove(self, ctx: Context, removal: Removal) -> Iterable[Task | Leftovers]:
        """What its roles' `off` does not do. It may act at once, while Slurm runs. The last feature goes first."""
        return ()

    def act(self, stage: Stage, ctx: Change) -> None:
        for member in vars(type(self)).values():
            if callable(member) and _STAGES.get(member) == stage:
                member(self, ctx)
