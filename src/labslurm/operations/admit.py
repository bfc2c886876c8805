"""Proving changed nodes with real jobs before users' jobs can reach them."""

from collections.abc import Collection

from labslurm.catalog import paths
from labslurm.checks.proofs import Proof, require_passed, without_room
from labslurm.cluster.record import Record
from labslurm.operations.apply import clear_stamps
from labslurm.operations.drains import hold
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.operations.survey import save_record
from labslurm.plan.intent import Intent
from labslurm.plan.service import SQUATTERS
from labslurm.plan.stamps import UNPROVEN, UNTESTED
from labslurm.remote import slurm


def mark_unproven(run: Run, hosts: Collection[str]) -> None:
    """Else a run that is cut off after its restarts would leave the next with nothing to do, and no job run."""
    run.fleet.each(hosts, lambda session: session.write(f"{paths.STAMPS}/{UNPROVEN}", b""))


def admit_nodes(
    run: Run, intent: Intent, proposal: Proposal, record: Record, touched: Collection[str]
) -> tuple[Record, tuple[Proof, ...]]:
    situation, controller = proposal.situation, run.fleet[record.controller]
    states = slurm.read_nodes(controller)
    # A person may have drained one since the plan was made.
    entering = [name for name in proposal.plan.admit if intent.resume or not states[name].held_by_person]
    if situation.slurm is None:
        # The plan could not see our drains in the state that slurmctld has started from, such as a backup's.
        fit = (record.nodes.keys() & situation.facts.keys()) - proposal.target.in_doubt - set(entering)
        entering += sorted(name for name in fit if states[name].held_by_us)
    serving = [name for name in record.nodes if name in situation.facts and not states[name].out_of_service]
    changed = [name for name in serving if name in touched and name not in entering]
    # A change that concerns no node in particular still ends with a job, where it disturbs least.
    anywhere = sorted(serving, key=lambda name: states[name].cpus_used - states[name].cpus)[:1]
    prover = Prover(run, record, proposal.target.cluster, situation.facts, intent.verify_as, admitting=True)
    with run.report.phase("Verifying with real jobs") as phase:
        proofs = prover.prove_hosts({*entering, *touched, *proposal.plan.added} & situation.facts.keys())
        if entering:
            with prover.reserving(entering, drain_unless_passed=True):
                slurm.resume(controller, [states[name] for name in entering])
                proofs += prover.prove_nodes(entering, phase)
                require_passed(proofs)
                hold(run, record.controller, _squatted(proposal, entering))
        if changed or not entering:
            proofs += prover.prove_nodes(changed or anywhere, phase)
        require_passed(proofs)
    untested = {name for proof in proofs if proof.result != "passed" for name in proof.hosts}
    record = record.with_hosts(set(entering) - untested, verified=True)
    save_record(run, record.controller, record)
    note_tested(run, {*entering, *changed}, proofs)
    run.fleet.each(record.hosts.keys() & situation.facts.keys(), lambda session: clear_stamps(session, [UNPROVEN]))
    return record, tuple(proofs)


def note_tested(run: Run, changed: Collection[str], proofs: Collection[Proof]) -> None:
    """A changed node that had no room stays untested until a job of a later run has passed there."""
    tested = {
        name for proof in proofs if proof.claim.startswith("srun ") and proof.result == "passed" for name in proof.hosts
    }
    run.fleet.each(without_room(proofs) & set(changed), lambda it: it.write(f"{paths.STAMPS}/{UNTESTED}", b""))
    run.fleet.each(tested, lambda session: clear_stamps(session, [UNTESTED]))


def _squatted(proposal: Proposal, entering: Collection[str]) -> dict[str, str]:
    return {
        name: SQUATTERS + ", ".join(owners)
        for name, owners in proposal.situation.gpu_squatters.items()
        if name in entering
    }
