"""`labslurm verify`: prove the whole cluster as it stands."""

from labslurm.checks.proofs import Proof
from labslurm.checks.queue import check_partitions
from labslurm.cluster.assemble import cluster_of
from labslurm.facts.slurm import SlurmState
from labslurm.operations.admit import note_tested
from labslurm.operations.proofs import Prover
from labslurm.operations.run import Run
from labslurm.operations.survey import make_contact
from labslurm.remote import slurm


def verify(run: Run, user: str | None) -> list[Proof]:
    contact = make_contact(run, lock="verify")
    record = contact.installed_record()
    controller = run.fleet[contact.controller]
    slurm.require_answer(controller)
    present = [name for name in record.hosts if name in run.fleet.sessions]
    states = slurm.read_nodes(controller)
    proofs = [
        Proof("answers over SSH", (name,), "not tested", f"drained: {states[name].reason}")
        if name in states and states[name].held_by_person
        else Proof("answers over SSH", (name,), "failed", failure.cause)
        for name, failure in contact.failures.items()
        if name in record.hosts and not (name in states and states[name].asleep)
    ]
    proofs += [
        Proof("runs jobs", (name,), "not tested", "powered off")
        for name in contact.failures
        if name in states and states[name].asleep
    ]
    proofs += [Proof("is known to slurmctld", (name,), "failed", "it is not") for name in record.nodes.keys() - states]
    prover = Prover(run, record, cluster_of(record), present, user)
    with run.report.phase("Verifying with real jobs") as phase:
        proofs += prover.prove_hosts(present)
        nodes = [name for name in record.nodes if name in states and name not in contact.failures]
        proofs += prover.prove_nodes(nodes, phase)
    note_tested(run, (), proofs)
    for finding in check_partitions(slurm.read_partitions(controller), SlurmState(states, ())):
        if finding.severity == "fault":
            proofs.append(Proof("some partition takes jobs", tuple(states), "failed", ", ".join(finding.evidence)))
    if all(state.out_of_service for state in states.values()):
        proofs.append(Proof("some node takes jobs", tuple(states), "failed", "every node is out of service"))
    return proofs
