"""How a part of a cluster beyond Slurm itself, such as a directory or accounting, joins the one flow."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from labslurm.checks.finding import Finding
    from labslurm.checks.test_jobs import TestResult
    from labslurm.cluster.backup import Item
    from labslurm.cluster.model import Cluster, Node
    from labslurm.cluster.record import Record
    from labslurm.config.model import Config
    from labslurm.engine.context import Context
    from labslurm.engine.restoring import Restoring, Store
    from labslurm.engine.verifier import Verifier
    from labslurm.facts.host import HostFacts
    from labslurm.phases.planning import Proposal
    from labslurm.plan.leftovers import DataSet, Leftovers
    from labslurm.plan.model import Plan, Todo
    from labslurm.plan.options import ChangeOptions
    from labslurm.plan.situation import Situation
    from labslurm.plan.tasks import Task
    from labslurm.render.settings import Section
    from labslurm.transport.roles import Work
    from labslurm.transport.session import Session

Stage = Literal[
    "begin",  # the plan is agreed, and no role has run
    "prepared",  # the hosts have their packages and the build, and no node has been drained
    "drained",  # the nodes in `plan.drains` are empty
    "switching",  # the plan is final, and the daemons still run as they did
    "configured",  # the files are in place, and the daemons have not loaded them
    "started",  # the daemons are healthy, and new nodes are still drained
    "verified",
]


class Feature:
    """Each run has its own instance of every part, turned on or not. One that is off must cost no round trip."""

    name: ClassVar[str]

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Any:
        """Read what the part needs from one host. Anything but None is kept in `situation.seen[name][host]`."""

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        """The preflight, which changes nothing and may run twice. It may keep choices in `record.parts[name]`."""
        return record, ()

    def slurm_settings(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        """Its keys in slurm.conf. `labslurm render` asks too, so they cannot depend on a host."""
        return ()

    def packages(self, record: Record, situation: Situation, host: str) -> Iterable[str]:
        """Packages to install along with Slurm's own, in one run of apt."""
        return ()

    def ports(self, record: Record, host: str) -> Iterable[str]:
        """Ports to open to the cluster's hosts, such as 2049/tcp."""
        return ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        """Its roles on one host. Once turned off, it undoes those that are still in the host's `facts.stamped`."""
        return ()

    def amend(self, proposal: Proposal) -> Plan:
        """The plan, with what else the administrator should read before agreeing to it."""
        return proposal.plan

    def secrets(self, ctx: Context, record: Record, todo: Todo) -> Mapping[str, Any]:
        """Variables for a role that belong in no plan or stamp. It is asked about every role, its own or not."""
        return {}

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        """Act between phases. At "begin" and "drained", True has the hosts probed and the plan made again."""
        return False

    def job_options(self, verifier: Verifier) -> Iterable[str]:
        """Options that every test job needs, asked for just before the first is submitted."""
        return ()

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterable[TestResult]:
        """Its proofs on nodes that have room for a job, which `prover.job` runs."""
        return ()

    def verify_hosts(self, verifier: Verifier, names: Collection[str]) -> Iterable[TestResult]:
        """Its tests that need no job, so that they also run on busy nodes."""
        return ()

    def diagnose(self, ctx: Context, situation: Situation) -> Iterable[Finding]:
        """What `doctor` should say of it, beyond a role that has work to do. It changes nothing."""
        return ()

    def wake(self, ctx: Context, situation: Situation, names: Collection[str]) -> Mapping[str, str]:
        """Power sleeping nodes on and connect to them, outside the one flow. Return why some stay away."""
        return {}

    def backup(self, ctx: Context, record: Record) -> Iterable[Item]:
        """Its data that only the controller has."""
        return ()

    def restore(self, restoring: Restoring) -> Iterable[Store]:
        """Told before the plan that this run restores a backup. It names what that replaces, and loads it in `at`."""
        return ()

    def check_leaving(self, ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterable[Finding]:
        """What stands in the way of an uninstall. It changes nothing."""
        return ()

    def let_go(self, ctx: Context, record: Record, stamped: Mapping[str, Collection[str]], for_good: bool) -> None:
        """On hosts that leave, undo what needs a look or a proof, such as logins. The last part goes first."""

    def leaving(self, record: Record, stamped: Mapping[str, Collection[str]]) -> Work:
        """The roles that take its secrets and services off hosts that leave the cluster, given their stamps."""
        return {}

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterable[Leftovers]:
        """What those roles leave on a host, as they also serve to turn the part off for a while."""
        return ()

    def kept(self, record: Record, is_controller: bool) -> Iterable[DataSet]:
        """The data that an uninstall leaves on a host, if it is there."""
        return ()

    def summary(self, record: Record) -> Iterable[str]:
        """Lines for the end of a first install."""
        return ()
