"""The one flow of every change: install, add a node, swap a card, remove a node, roll back."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace

from labslurm.checks.finding import refuse_faults
from labslurm.checks.proofs import Proof
from labslurm.checks.queue import check_some_job_can_run
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.cluster.share_partitions import retired_partitions
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import SlurmState
from labslurm.hostlist import fold
from labslurm.operations.admit import admit_nodes, mark_unproven
from labslurm.operations.controller import check_room
from labslurm.operations.daemons import check_config
from labslurm.operations.drains import StillBusy
from labslurm.operations.drift import INSTALL
from labslurm.operations.failed_jobs import BY_THE_CLUSTER, describe_failed, read_failed
from labslurm.operations.prepare import claim_hosts, prepare_hosts
from labslurm.operations.proofs import choose_user
from labslurm.operations.propose import Proposal, plan_towards, propose
from labslurm.operations.retire import retire_hosts
from labslurm.operations.run import Run, author, now
from labslurm.operations.survey import Contact, save_record, survey
from labslurm.operations.switch import drain_for_change, parts_act, switch_config
from labslurm.plan.intent import Intent
from labslurm.plan.model import Plan
from labslurm.remote import slurm
from labslurm.remote.session import Session
from labslurm.remote.unexpected import unexpected_errors
from labslurm.render.slurm import with_partitions
from labslurm.spec.config import Config


class RolledBack(LabslurmError):
    """The change failed, and was undone."""


@dataclass(frozen=True)
class Outcome:
    changed: bool
    first_install: bool
    record: Record
    cluster: Cluster
    state: SlurmState
    proofs: tuple[Proof, ...] = ()
    notes: tuple[str, ...] = ()


def preview(run: Run, contact: Contact, intent: Intent, config: Config) -> Proposal:
    record = contact.record.but(build=intent.switch.new) if intent.switch else contact.record
    return propose(run, survey(run, contact, config, record, intent.skip), intent)


def change(run: Run, contact: Contact, intent: Intent, config: Config) -> Outcome:
    previous, controller = contact.record, contact.controller
    proposal = agreed = preview(run, contact, intent, config)
    if not intent.moves_controller:
        run.report.show_plan(agreed.plan)
    refuse_faults(agreed.plan.findings)
    record = agreed.target.record
    proofs: tuple[Proof, ...] = ()
    if agreed.plan.has_work:
        if intent.verify_as and config.directory is None:  # A directory's users may not be on the hosts yet.
            choose_user(run, record.hosts.keys() & agreed.situation.facts.keys(), intent.verify_as, "")
        if not intent.moves_controller:
            run.report.confirm("Go ahead?", agreed.plan.needs_yes)
        # A new build is recorded only once it runs.
        save_record(run, controller, previous if intent.switch else previous.but(ids=record.ids, build=record.build))
        failed_before = read_failed(run.fleet[controller]) if agreed.situation.slurm else None
        claim_hosts(run, record, agreed.situation.facts)
        try:
            with unexpected_errors(run.fleet.log):
                proposal, record, proofs = _carry_out(run, contact, intent, agreed)
        except StillBusy:
            raise
        except LabslurmError as error:
            # The earlier generation knows a renamed host by a name that the inventory no longer has.
            can_go_back = previous.installed and _is_new_generation(agreed) and not agreed.plan.renamed
            if can_go_back and intent.roll_back and not run.fleet.stopped():
                raise _rolled_back(run, contact, intent, agreed, error, failed_before) from None
            error.evidence += tuple(describe_failed(_failed_since(run, controller, failed_before)))
            raise
        retire_hosts(run, record, intent.remove)
        failed = _failed_since(run, controller, failed_before)
        for line in describe_failed({job: state for job, state in failed.items() if state in BY_THE_CLUSTER}):
            run.report.warn(line)
    state = _require_working(run.fleet[controller], record, agreed.plan.has_work)
    first_success = not any(host.verified for host in previous.hosts.values()) and len(previous.generations) <= 1
    notes = tuple(line for part in run.parts for line in part.summary(record))
    return Outcome(agreed.plan.has_work, first_success, record, proposal.target.cluster, state, proofs, notes)


def _failed_since(run: Run, controller: str, before: Collection[str] | None) -> dict[str, str]:
    with suppress(LabslurmError):  # It must not hide the error that is being reported.
        if before is not None and not run.fleet.stopped():
            return {job: state for job, state in read_failed(run.fleet[controller]).items() if job not in before}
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
    run: Run, contact: Contact, intent: Intent, proposal: Proposal
) -> tuple[Proposal, Record, tuple[Proof, ...]]:
    controller = contact.controller
    if parts_act("begin", run, intent, proposal):
        proposal = _plan_again(run, contact, intent, proposal)
    touched = _touched(proposal.plan)
    if proposal.plan.preparations:
        prepare_hosts(run, proposal.situation, intent, proposal.target.record, proposal.plan)
        proposal = _plan_again(run, contact, intent, proposal)
    check_config(run.fleet[controller], proposal.target.record)
    parts_act("prepared", run, intent, proposal)
    drain_for_change(run, intent, proposal)
    if parts_act("drained", run, intent, proposal):
        proposal = _plan_again(run, contact, intent, proposal)
        drain_for_change(run, intent, proposal)
    parts_act("switching", run, intent, proposal)
    touched |= _touched(proposal.plan)
    mark_unproven(run, {controller, *touched} & proposal.situation.facts.keys())
    switch_config(run, intent, proposal)
    record = _commit(run, intent, proposal)
    record, proofs = admit_nodes(run, intent, proposal, record, touched)
    parts_act("verified", run, intent, proposal)
    return proposal, record, proofs


def _plan_again(run: Run, contact: Contact, intent: Intent, agreed: Proposal) -> Proposal:
    """Prepared hosts can run `slurmd -C`, and a controller that was silent may answer now."""
    chosen = agreed.target.record
    record = contact.record.but(ids=chosen.ids, build=chosen.build)
    situation = survey(run, contact, agreed.situation.config, record, intent.skip)
    # The plan that was agreed counts on them, so they cannot now be taken for away.
    if lost := agreed.situation.facts.keys() - situation.facts.keys() - intent.remove:
        raise run.fleet[min(lost)].lost()
    installed = {name for name, facts in situation.facts.items() if "slurm_install" in facts.stamped}
    if silent := (chosen.nodes.keys() & installed) - situation.slurmd_c.keys():
        output = run.fleet[min(silent)].run(f"{chosen.prefix}/sbin/slurmd", "-C")
        raise LabslurmError(
            f"{fold(silent)}: `slurmd -C` fails", "Mend that, then run this again.", output.last_lines()
        )
    again = propose(run, situation, intent, chosen.build)
    refuse_faults(again.plan.findings, "found while preparing the hosts")
    if (unagreed := set(again.plan.drains) - set(agreed.plan.drains)) and not run.report.assumes_yes:
        cause = f"{fold(unagreed)} must be drained too, which the plan could not know"
        raise LabslurmError(cause, "Run the same command with --yes.")
    return again


def _is_new_generation(proposal: Proposal) -> bool:
    """Otherwise the run only repairs, and there is no earlier state to go back to."""
    plan = proposal.plan
    changes = (plan.switch, plan.hardware, plan.added, plan.removed, plan.renamed, plan.settings, plan.turned_off)
    return any(changes) or proposal.target.record.files != proposal.situation.record.files


def _commit(run: Run, intent: Intent, proposal: Proposal) -> Record:
    plan = proposal.plan
    record = proposal.target.record.with_hosts(plan.behind, behind=True)
    if _is_new_generation(proposal):
        changes = (
            *([str(plan.switch)] if plan.switch else ()),
            *([f"added {fold(plan.added)}"] if plan.added else ()),
            *([f"removed {fold(plan.removed)}"] if plan.removed else ()),
            *(f"renamed {old} to {new}" for old, new in plan.renamed.items()),
            *([f"moved the controller to {record.controller}"] if intent.moves_controller else ()),
            *(f"{name}: {line}" for name, lines in plan.hardware.items() for line in lines),
            *plan.settings,
            *(f"no longer {text}" for text in plan.turned_off),
        )
        record = record.with_generation(now(), author(), intent.command, changes)
    save_record(run, record.controller, record)
    return record


def _touched(plan: Plan) -> set[str]:
    return {todo.step.host for todo in plan.todos if todo.step.needs_proof}.union(plan.unproven)


def keeping_shares(previous: Record, failed: Record) -> Record:
    """Jobs may have been submitted to the share partitions of a change that failed, and would end with them."""
    new = sorted(set(failed.share_partitions) - set(previous.share_partitions))
    text = with_partitions(previous.files["slurm.conf"], retired_partitions(new, cluster_of(previous).partitions))
    shares = tuple(sorted({*previous.share_partitions, *new}))
    return previous.but(files={**previous.files, "slurm.conf": text}, share_partitions=shares)


def _rolled_back(
    run: Run,
    contact: Contact,
    intent: Intent,
    agreed: Proposal,
    error: LabslurmError,
    failed_before: Collection[str] | None,
) -> LabslurmError:
    """Go back to the state before this run, and return the error to report."""
    previous, plan = contact.record, agreed.plan
    run.report.warn(f"{error.cause}. Going back to generation {previous.generations[-1].number}.")
    intent = replace(intent, remove=frozenset(), full=False, resume=False, accept_fewer_gpus=True, wait_seconds=60)
    intent = replace(intent, switch=None)
    # One that has dropped out may have the new files, and stays drained until a run has put them right.
    lost = [name for name in agreed.situation.facts if name in previous.hosts and not run.fleet[name].alive]
    previous = keeping_shares(previous.with_hosts(lost, behind=True), agreed.target.record)
    try:
        with unexpected_errors(run.fleet.log):
            retire_hosts(run, previous, plan.added)
            save_record(run, contact.controller, previous)
            situation = survey(run, contact, previous.config, previous, {*intent.skip, *plan.added})
            back = plan_towards(run, situation, intent, previous, agreed.target.in_doubt.union(plan.hardware))
            refuse_faults(back.plan.findings, "the new configuration stays")
            drain_for_change(run, intent, back)
            switch_config(run, intent, back)
            prepare_hosts(run, situation, intent, previous, back.plan)
            admit_nodes(run, intent, back, _commit(run, intent, back), ())
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        evidence += tuple(describe_failed(_failed_since(run, contact.controller, failed_before)))
        return LabslurmError(error.cause, "Mend both, then run `labslurm install`.", evidence)
    but = f", but {fold(lost)} is behind" if lost else ""
    if failed := _failed_since(run, contact.controller, failed_before):
        cause = f"{error.cause} (the settings are as they were before{but}, and users' jobs have failed meanwhile)"
        return RolledBack(cause, error.remedy, (*error.evidence, *describe_failed(failed)))
    return RolledBack(f"{error.cause} (the cluster is as it was before{but})", error.remedy, error.evidence)
