"""`labslurm verify`: test the whole cluster as it stands."""

from labslurm import slurm
from labslurm.checks.queue import check_partitions
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.engine.verifier import Verifier
from labslurm.facts.slurm import SlurmState
from labslurm.phases.run_test_jobs import note_tested


def verify(ctx: Context, user: str | None) -> list[TestResult]:
    contact = make_contact(ctx, lock="verify")
    record = contact.installed_record()
    controller = ctx.pool[contact.controller]
    slurm.require_answer(controller)
    present = [name for name in record.hosts if name in ctx.pool.sessions]
    states = slurm.read_nodes(controller)
    tests = [
        TestResult("answers over SSH", (name,), "not tested", f"drained: {states[name].reason}")
        if name in states and states[name].held_by_person
        else TestResult("answers over SSH", (name,), "failed", failure.cause)
        for name, failure in contact.failures.items()
        if name in record.hosts and not (name in states and states[name].asleep)
    ]
    tests += [
        TestResult("runs jobs", (name,), "not tested", "powered off")
        for name in contact.failures
        if name in states and states[name].asleep
    ]
    tests += [
        TestResult("is known to slurmctld", (name,), "failed", "it is not") for name in record.nodes.keys() - states
    ]
    verifier = Verifier(ctx, record, cluster_of(record), present, user)
    with ctx.report.phase("Verifying with real jobs") as phase:
        tests += verifier.verify_hosts(present)
        nodes = [name for name in record.nodes if name in states and name not in contact.failures]
        tests += verifier.verify_nodes(nodes, phase)
    note_tested(ctx, (), tests)
    for finding in check_partitions(slurm.read_partitions(controller), SlurmState(states, ())):
        if finding.severity == "fault":
            tests.append(TestResult("some partition takes jobs", tuple(states), "failed", ", ".join(finding.evidence)))
    if all(state.out_of_service for state in states.values()):
        tests.append(TestResult("some node takes jobs", tuple(states), "failed", "every node is out of service"))
    return tests
