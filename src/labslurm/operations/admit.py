"""Proving changed nodes with real jobs before users' jobs can reach them."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from labslurm.catalog import paths
from labslurm.checks.proofs import Proof, require_passed
from labslurm.cluster.record import Record
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.operations.apply import clear_stamps
from labslurm.operations.drains import hold
from labslurm.operations.proofs import Prover
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run, poll
from labslurm.operations.survey import save_record
from labslurm.plan.intent import Intent
from labslurm.plan.service import SQUATTERS, UNVERIFIED
from labslurm.plan.stamps import UNPROVEN
from labslurm.remote import slurm
from labslurm.remote.session import Session

RESERVATION = "labslurm-verify"
_DELETE = ["scontrol", "delete", f"ReservationName={RESERVATION}"]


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
            with _reserved(controller, entering, prover.user):
                slurm.resume(controller, [states[name] for name in entering])
                proofs += prover.prove_nodes(entering, phase, RESERVATION)
                require_passed(proofs)
                hold(run, record.controller, _squatted(proposal, entering))
        if changed or not entering:
            proofs += prover.prove_nodes(changed or anywhere, phase)
        require_passed(proofs)
    untested = {name for proof in proofs if proof.result != "passed" for name in proof.hosts}
    record = record.with_hosts(set(entering) - untested, verified=True)
    save_record(run, record.controller, record)
    run.fleet.each(record.hosts.keys() & situation.facts.keys(), lambda session: clear_stamps(session, [UNPROVEN]))
    return record, tuple(proofs)


def _squatted(proposal: Proposal, entering: Collection[str]) -> dict[str, str]:
    return {
        name: SQUATTERS + ", ".join(owners)
        for name, owners in proposal.situation.gpu_squatters.items()
        if name in entering
    }


@contextmanager
def _reserved(controller: Session, nodes: Collection[str], user: str) -> Iterator[None]:
    """Keep the nodes for one user's jobs. Unless the block ends well, they end up drained, even if the run dies."""
    undo = (slurm.drain_command(nodes, UNVERIFIED), ["scancel", f"--reservation={RESERVATION}"], _DELETE)
    controller.promise("reservation", *undo)
    controller.run(*_DELETE)
    controller.must(
        *("scontrol", "create", "reservation", f"ReservationName={RESERVATION}", f"Nodes={fold(nodes)}"),
        *(f"Users={user}", "StartTime=now", "Duration=30", "Flags=MAINT,IGNORE_JOBS"),
    )
    try:
        yield
    except LabslurmError:
        with suppress(LabslurmError):
            for command in undo:
                controller.run(*command)
            controller.promise("reservation")
        raise
    if not poll(lambda: controller.run(*_DELETE).ok, 20):
        controller.must(*_DELETE)
    controller.promise("reservation")
