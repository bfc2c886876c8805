"""The network between a job's nodes. The firewall's task is in plan/tasks.py."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.job_network import JOB_PORTS, PART, with_further_addresses
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.feature import Feature, at
from labslurm.engine.job_ring import judge_ring, ring_command
from labslurm.engine.verifier import Verifier
from labslurm.plan.situation import Situation

CLAIM = "a job's processes on different nodes connect over TCP"


class JobNetworkFeature(Feature):
    name = PART

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        return with_further_addresses(record, situation.facts), ()

    @at("planned")
    def explain(self, ctx: Change) -> None:
        """So wide a rule should not pass as "its settings have changed"."""
        opens = f"admits the other nodes to TCP {JOB_PORTS}, for jobs that span nodes"
        todos = tuple(
            replace(todo, why=f"{todo.why}; {opens}") if todo.task.variables.get("firewall_job_peers") else todo
            for todo in ctx.plan.todos
        )
        ctx.amend(replace(ctx.plan, todos=todos))

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        if len(nodes) < 2:
            return
        names = [node.name for node in nodes]
        test = verifier.job(CLAIM, names, ring_command({name: name for name in names}), partial(judge_ring, names))
        if test.result == "failed" and verifier.ends_change:
            # Jobs on one node still run, so this keeps no node out of service and undoes no change.
            verifier.ctx.report.warn(f"Jobs that span nodes will hang: {test.detail}")
        else:
            yield test
