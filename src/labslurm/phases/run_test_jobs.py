"""Testing changed nodes with real jobs before users' jobs can reach them."""

from collections.abc import Collection

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.test_jobs import TestResult, require_passed, still_to_test, without_room
from labslurm.engine.apply import clear_stamps
from labslurm.engine.change import Change, Proposal
from labslurm.engine.contact import save_record
from labslurm.engine.context import Context
from labslurm.engine.drains import drain_with_reasons
from labslurm.engine.verifier import Verifier
from labslurm.plan.service import FOREIGN_PROCESSES
from labslurm.plan.stamps import UNTESTED, UNVERIFIED_STAMP


def mark_unverified(ctx: Change) -> None:
    """Else a run that is interrupted after its restarts would leave the next with nothing to do, and no job run."""
    ctx.touched |= ctx.plan.touched
    hosts = {ctx.contact.controller, *ctx.touched} & ctx.situation.facts.keys()
    ctx.pool.each(hosts, lambda session: session.write(f"{paths.STAMPS}/{UNVERIFIED_STAMP}", b""))


def verify_and_resume(ctx: Change) -> None:
    options, proposal, record, touched = ctx.options, ctx.proposal, ctx.record, ctx.touched
    situation, controller = ctx.situation, ctx.controller
    states = slurm.read_nodes(controller)
    # A person may have drained one since the plan was made.
    entering = [name for name in proposal.plan.resume if options.resume or not states[name].held_by_person]
    if situation.slurm is None:
        # The plan could not see our drains in the state that slurmctld has started from, such as a backup's.
        fit = (record.nodes.keys() & situation.facts.keys()) - proposal.target.in_doubt - set(entering)
        entering += sorted(name for name in fit if states[name].held_by_us)
    serving = [name for name in record.nodes if name in situation.facts and not states[name].out_of_service]
    changed = [name for name in serving if name in touched and name not in entering]
    # A change that concerns no node in particular still ends with a job, where it disturbs least.
    anywhere = sorted(serving, key=lambda name: states[name].cpus_used - states[name].cpus)[:1]
    verifier = Verifier(ctx, record, proposal.target.cluster, situation.facts, options.verify_as, ends_change=True)
    with ctx.report.phase("Verifying with real jobs") as phase:
        tests = verifier.verify_hosts({*entering, *touched, *proposal.plan.added} & situation.facts.keys())
        if entering:
            with verifier.reserving(entering, drain_unless_passed=True):
                slurm.resume(controller, [states[name] for name in entering])
                tests += verifier.verify_nodes(entering, phase)
                require_passed(tests)
                drain_with_reasons(ctx, record.controller, _in_foreign_use(proposal, entering))
        if changed or not entering:
            tests += verifier.verify_nodes(changed or anywhere, phase)
        require_passed(tests)
    record = record.with_hosts(set(entering) - still_to_test(tests), verified=True)
    save_record(ctx, record.controller, record)
    note_tested(ctx, {*entering, *changed}, tests)
    ctx.pool.each(
        record.hosts.keys() & situation.facts.keys(), lambda session: clear_stamps(session, [UNVERIFIED_STAMP])
    )
    ctx.record, ctx.tests = record, tuple(tests)


def note_tested(ctx: Context, changed: Collection[str], tests: Collection[TestResult]) -> None:
    """A changed node that had no room stays untested until a job of a later run has passed there."""
    tested = {
        name for test in tests if test.claim.startswith("srun ") and test.result == "passed" for name in test.hosts
    }
    ctx.pool.each(without_room(tests) & set(changed), lambda it: it.write(f"{paths.STAMPS}/{UNTESTED}", b""))
    ctx.pool.each(tested, lambda session: clear_stamps(session, [UNTESTED]))


def _in_foreign_use(proposal: Proposal, entering: Collection[str]) -> dict[str, str]:
    return {
        name: FOREIGN_PROCESSES + ", ".join(owners)
        for name, owners in proposal.situation.foreign_processes.items()
        if name in entering
    }
