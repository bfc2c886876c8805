"""How the network between a job's nodes joins a run. The firewall's step is in plan/steps.py."""

import random
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from labslurm.catalog.bundle import AGENT
from labslurm.checks.finding import Finding
from labslurm.checks.network import JOB_PORTS_REMEDY
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.job_network import JOB_PORTS, PART, with_further_addresses
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature
from labslurm.engine.verifier import Verifier
from labslurm.phases.planning import Proposal
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation

CLAIM = "a job's processes on different nodes connect over TCP"
PATIENCE_SECONDS = 20
_EPHEMERAL = range(32768, 60000)


class JobNetworkFeature(Feature):
    name = PART

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        return with_further_addresses(record, situation.facts), ()

    def amend(self, proposal: Proposal) -> Plan:
        """So wide a rule should not pass as "its settings have changed"."""
        opens = f"admits the other nodes to TCP {JOB_PORTS}, for jobs that span nodes"
        todos = tuple(
            replace(todo, why=f"{todo.why}; {opens}") if todo.task.variables.get("firewall_job_peers") else todo
            for todo in proposal.plan.todos
        )
        return replace(proposal.plan, todos=todos)

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        if len(nodes) < 2:
            return
        names = [node.name for node in nodes]
        test = verifier.job(CLAIM, names, ring_command({name: name for name in names}), partial(judge_ring, names))
        if test.result == "failed" and verifier.resuming:
            # Jobs on one node still run, so this keeps no node out of service and undoes no change.
            verifier.ctx.report.warn(f"Jobs that span nodes will hang: {test.detail}")
        else:
            yield test


def ring_command(addresses: Mapping[str, str]) -> str:
    program = (AGENT / "ring.py").read_text()
    # Several, as any one may be in use on a node.
    ports = ",".join(map(str, random.sample(_EPHEMERAL, 3)))
    nodes = (f"{name}={address}" for name, address in addresses.items())
    return shlex.join(["python3", "-I", "-c", program, str(PATIENCE_SECONDS), ports, *nodes])


def judge_ring(names: Sequence[str], output: str) -> str | None:
    said = dict(line.partition(" ")[::2] for line in output.splitlines())
    failures = [f"{name} {said.get(name, 'said nothing')}" for name in names if said.get(name) != "connected"]
    return f"{'; '.join(failures[:3])}. {JOB_PORTS_REMEDY}" if failures else None
