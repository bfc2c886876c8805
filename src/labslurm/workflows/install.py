"""The one flow of every change: install, add a node, swap a card, remove a node, roll back."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from labslurm import slurm
from labslurm.checks.finding import refuse_faults
from labslurm.checks.queue import check_some_job_can_run
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.cluster.share_partitions import retired_partitions
from labslurm.config.model import Config
from labslurm.engine.context import Context, author, now
from labslurm.engine.drains import StillBusy
from labslurm.engine.gather import Contact, gather_situation, save_record
from labslurm.engine.verifier import choose_user
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import SlurmState
from labslurm.hostlist import fold
from labslurm.phases.daemons import check_config
from labslurm.phases.drift import INSTALL
from labslurm.phases.planning import Proposal, plan_towards, propose
from labslurm.phases.prepare import claim_hosts, prepare_hosts
from labslurm.phases.remove_hosts import remove_hosts
from labslurm.phases.run_test_jobs import mark_unverified, verify_and_resume
from labslurm.phases.switch import drain_for_change, features_act, switch_config
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.render.slurm import with_partitions
from labslurm.slurm.controller import check_room
from labslurm.slurm.failed_jobs import BY_THE_CLUSTER, describe_failed, read_failed
from labslurm.transport.session import Session
from labslurm.transport.unexpected import unexpected_errors


class RolledBack(LabslurmError):
    """The change failed, and was undone."""


@dataclass(frozen=True)
class Outcome:
    changed: bool
    first_install: bool
    record: Record
    cluster: Cluster
    state: SlurmState
    tests: tuple[TestResult, ...] = ()
    notes: tuple[str, ...] = ()


def preview(ctx: Context, contact: Contact, options: ChangeOptions, config: Config) -> Proposal:
    record = contact.record.but(build=options.switch.new) if options.switch else contact.record
    return propose(ctx, gather_situation(ctx, contact, config, record, options.skip), options)


def change(ctx: Context, contact: Contact, options: ChangeOptions, config: Config) -> Outcome:
    previous, controller = contact.record, contact.controller
    proposal = agreed = preview(ctx, contact, options, config)
    if not options.moves_controller:
        ctx.report.show_plan(agreed.plan)
    refuse_faults(agreed.plan.findings)
    record = agreed.target.record
    tests: tuple[TestResult, ...] = ()
    if agreed.plan.has_work:
        if options.verify_as and config.directory is None:  # A directory's users may not be on the hosts yet.
            choose_user(ctx, record.hosts.keys() & agreed.situation.facts.keys(), options.verify_as, "")
        if not options.moves_controller:
            ctx.report.confirm("Go ahead?", agreed.plan.needs_yes)
        # A new build is recorded only once it runs.
        save_record(ctx, controller, previous if options.switch else previous.but(ids=record.ids, build=record.build))
        failed_before = read_failed(ctx.pool[controller]) if agreed.situation.slurm else None
        claim_hosts(ctx, record, agreed.situation.facts)
        try:
            with unexpected_errors(ctx.pool.log):
                proposal, record, tests = _carry_out(ctx, contact, options, agreed)
        except StillBusy:
            raise
        except LabslurmError as error:
            # The earlier generation knows a renamed host by a name that the inventory no longer has.
            can_go_back = previous.installed and _is_new_generation(agreed) and not agreed.plan.renamed
            if can_go_back and options.roll_back and not ctx.pool.stopped():
                raise _rolled_back(ctx, contact, options, agreed, error, failed_before) from None
            error.evidence += tuple(describe_failed(_failed_since(ctx, controller, failed_before)))
            raise
        remove_hosts(ctx, record, options.remove)
        failed = _failed_since(ctx, controller, failed_before)
        for line in describe_failed({job: state for job, state in failed.items() if state in BY_THE_CLUSTER}):
            ctx.report.warn(line)
    state = _require_working(ctx.pool[controller], record, agreed.plan.has_work)
    first_success = not any(host.verified for host in previous.hosts.values()) and len(previous.generations) <= 1
    notes = tuple(line for feature in ctx.features for line in feature.summary(record))
    return Outcome(agreed.plan.has_work, first_success, record, proposal.target.cluster, state, tests, notes)


def _failed_since(ctx: Context, controller: str, before: Collection[str] | None) -> dict[str, str]:
    with suppress(LabslurmError):  # It must not hide the error that is being reported.
        if before is not None and not ctx.pool.stopped():
            return {job: state for job, state in read_failed(ctx.pool[controller]).items() if job not in before}
    return {}


def _require_working(controller: Session, record: Record, changed: bool) -> SlurmState:
    """Success means that a job can run, also where there was nothing to do."""
    state, partitions = slurm.read_state(controller), slurm.read_partitions(controller)
    stuck = slurm.read_stuck(controller) if any(job.state == "COMPLETING" for job in state.jobs) else ()
    findings = [
        *check_room(controller, record.layout.state_dir),
        *check_some_job_can_run(state, partitions, stuck, INSTALL),
    ]
    refuse_faults(findings, f"no job can run; {'the change stays in force' if changed else 'nothing was changed'}")
    return state


def _carry_out(
    ctx: Context, contact: Contact, options: ChangeOptions, proposal: Proposal
) -> tuple[Proposal, Record, tuple[TestResult, ...]]:
    controller = contact.controller
    if features_act("begin", ctx, options, proposal):
        proposal = _plan_again(ctx, contact, options, proposal)
    touched = _touched(proposal.plan)
    if proposal.plan.preparations:
        prepare_hosts(ctx, proposal.situation, options, proposal.target.record, proposal.plan)
        proposal = _plan_again(ctx, contact, options, proposal)
    check_config(ctx.pool[controller], proposal.target.record)
    features_act("prepared", ctx, options, proposal)
    drain_for_change(ctx, options, proposal)
    if features_act("drained", ctx, options, proposal):
        proposal = _plan_again(ctx, contact, options, proposal)
        drain_for_change(ctx, options, proposal)
    features_act("switching", ctx, options, proposal)
    touched |= _touched(proposal.plan)
    mark_unverified(ctx, {controller, *touched} & proposal.situation.facts.keys())
    switch_config(ctx, options, proposal)
    record = _commit(ctx, options, proposal)
    record, tests = verify_and_resume(ctx, options, proposal, record, touched)
    features_act("verified", ctx, options, proposal)
    return proposal, record, tests


def _plan_again(ctx: Context, contact: Contact, options: ChangeOptions, agreed: Proposal) -> Proposal:
    """Prepared hosts can run `slurmd -C`, and a controller that was silent may answer now."""
    chosen = agreed.target.record
    record = contact.record.but(ids=chosen.ids, build=chosen.build)
    situation = gather_situation(ctx, contact, agreed.situation.config, record, options.skip)
    # The plan that was agreed counts on them, so they cannot now be taken for away.
    if lost := agreed.situation.facts.keys() - situation.facts.keys() - options.remove:
        raise ctx.pool[min(lost)].lost()
    installed = {name for name, facts in situation.facts.items() if "slurm_install" in facts.stamped}
    if silent := (chosen.nodes.keys() & installed) - situation.slurmd_c.keys():
        output = ctx.pool[min(silent)].run(f"{chosen.prefix}/sbin/slurmd", "-C")
        raise LabslurmError(f"{fold(silent)}: `slurmd -C` fails", "Fix that, then run this again.", output.last_lines())
    again = propose(ctx, situation, options, chosen.build)
    refuse_faults(again.plan.findings, "found while preparing the hosts")
    if (unagreed := set(again.plan.drains) - set(agreed.plan.drains)) and not ctx.report.assumes_yes:
        cause = f"{fold(unagreed)} must be drained too, which the plan could not know"
        raise LabslurmError(cause, "Run the same command with --yes.")
    return again


def _is_new_generation(proposal: Proposal) -> bool:
    """Otherwise the run only repairs, and there is no earlier state to go back to."""
    plan = proposal.plan
    changes = (plan.switch, plan.hardware, plan.added, plan.removed, plan.renamed, plan.settings, plan.turned_off)
    return any(changes) or proposal.target.record.files != proposal.situation.record.files


def _commit(ctx: Context, options: ChangeOptions, proposal: Proposal) -> Record:
    plan = proposal.plan
    record = proposal.target.record.with_hosts(plan.behind, behind=True)
    if _is_new_generation(proposal):
        changes = (
            *([str(plan.switch)] if plan.switch else ()),
            *([f"added {fold(plan.added)}"] if plan.added else ()),
            *([f"removed {fold(plan.removed)}"] if plan.removed else ()),
            *(f"renamed {old} to {new}" for old, new in plan.renamed.items()),
            *([f"moved the controller to {record.controller}"] if options.moves_controller else ()),
            *(f"{name}: {line}" for name, lines in plan.hardware.items() for line in lines),
            *plan.settings,
            *(f"no longer {text}" for text in plan.turned_off),
        )
        record = record.with_generation(now(), author(), options.command, changes)
    save_record(ctx, record.controller, record)
    return record


def _touched(plan: Plan) -> set[str]:
    return {todo.task.host for todo in plan.todos if todo.task.needs_test}.union(plan.unproven)


def keeping_shares(previous: Record, failed: Record) -> Record:
    """Jobs may have been submitted to the share partitions of a change that failed, and would end with them."""
    new = sorted(set(failed.share_partitions) - set(previous.share_partitions))
    text = with_partitions(previous.files["slurm.conf"], retired_partitions(new, cluster_of(previous).partitions))
    shares = tuple(sorted({*previous.share_partitions, *new}))
    return previous.but(files={**previous.files, "slurm.conf": text}, share_partitions=shares)


def _rolled_back(
    ctx: Context,
    contact: Contact,
    options: ChangeOptions,
    agreed: Proposal,
    error: LabslurmError,
    failed_before: Collection[str] | None,
) -> LabslurmError:
    """Go back to the state before this run, and return the error to report."""
    previous, plan = contact.record, agreed.plan
    ctx.report.warn(f"{error.cause}. Going back to generation {previous.generations[-1].number}.")
    options = replace(options, remove=frozenset(), full=False, resume=False, accept_fewer_gpus=True, wait_seconds=60)
    options = replace(options, switch=None)
    # One that has dropped out may have the new files, and stays drained until a run has put them right.
    lost = [name for name in agreed.situation.facts if name in previous.hosts and not ctx.pool[name].alive]
    previous = keeping_shares(previous.with_hosts(lost, behind=True), agreed.target.record)
    try:
        with unexpected_errors(ctx.pool.log):
            remove_hosts(ctx, previous, plan.added)
            save_record(ctx, contact.controller, previous)
            situation = gather_situation(ctx, contact, previous.config, previous, {*options.skip, *plan.added})
            back = plan_towards(ctx, situation, options, previous, agreed.target.in_doubt.union(plan.hardware))
            refuse_faults(back.plan.findings, "the new configuration stays")
            drain_for_change(ctx, options, back)
            switch_config(ctx, options, back)
            prepare_hosts(ctx, situation, options, previous, back.plan)
            verify_and_resume(ctx, options, back, _commit(ctx, options, back), ())
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        evidence += tuple(describe_failed(_failed_since(ctx, contact.controller, failed_before)))
        return LabslurmError(error.cause, "Fix both, then run `labslurm install`.", evidence)
    but = f", but {fold(lost)} is behind" if lost else ""
    if failed := _failed_since(ctx, contact.controller, failed_before):
        cause = f"{error.cause} (the settings are as they were before{but}, and users' jobs have failed meanwhile)"
        return RolledBack(cause, error.remedy, (*error.evidence, *describe_failed(failed)))
    return RolledBack(f"{error.cause} (the cluster is as it was before{but})", error.remedy, error.evidence)
