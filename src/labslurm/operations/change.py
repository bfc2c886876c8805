"""The one flow of every change: install, add a node, swap a card, remove a node, roll back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from labslurm.checks.finding import refuse_faults
from labslurm.checks.proofs import Proof
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.cluster.share_partitions import retired_partitions
from labslurm.errors import LabslurmError
from labslurm.facts.slurm import SlurmState
from labslurm.hostlist import fold
from labslurm.operations.admit import admit_nodes, mark_unproven
from labslurm.operations.apply import apply_todos
from labslurm.operations.daemons import check_config, restart_daemons, stamp_loaded
from labslurm.operations.drains import StillBusy, hold, wait_until_empty
from labslurm.operations.part import Moment
from labslurm.operations.ports import check_ports
from labslurm.operations.prepare import claim_hosts, prepare_hosts
from labslurm.operations.proofs import choose_user
from labslurm.operations.propose import Proposal, plan_towards, propose
from labslurm.operations.retire import retire_hosts
from labslurm.operations.run import Run, author, now
from labslurm.operations.survey import Contact, save_record, survey
from labslurm.plan.intent import Intent
from labslurm.plan.model import Plan, Todo
from labslurm.plan.safety import check_none_left, check_queue
from labslurm.plan.service import CHANGING
from labslurm.remote import slurm
from labslurm.remote.unexpected import unexpected_errors
from labslurm.render.slurm import with_partitions
from labslurm.spec.config import Config

_COMMAND_ROLES = ("slurm_install", "slurm_enrol")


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
                raise _rolled_back(run, contact, intent, agreed, error) from None
            raise
        retire_hosts(run, record, intent.remove)
    state = slurm.read_state(run.fleet[controller])
    refuse_faults(check_none_left(agreed.situation.slurm, state), "the change stays in force")
    first_success = not any(host.verified for host in previous.hosts.values()) and len(previous.generations) <= 1
    notes = tuple(line for part in run.parts for line in part.summary(record))
    return Outcome(agreed.plan.has_work, first_success, record, proposal.target.cluster, state, proofs, notes)


def _carry_out(
    run: Run, contact: Contact, intent: Intent, proposal: Proposal
) -> tuple[Proposal, Record, tuple[Proof, ...]]:
    controller = contact.controller
    if _parts_act("begin", run, intent, proposal):
        proposal = _plan_again(run, contact, intent, proposal)
    touched = _touched(proposal.plan)
    if proposal.plan.preparations:
        prepare_hosts(run, proposal.situation, intent, proposal.target.record, proposal.plan)
        proposal = _plan_again(run, contact, intent, proposal)
    check_config(run.fleet[controller], proposal.target.record)
    _parts_act("prepared", run, intent, proposal)
    _drain(run, intent, proposal)
    if _parts_act("drained", run, intent, proposal):
        proposal = _plan_again(run, contact, intent, proposal)
        _drain(run, intent, proposal)
    _parts_act("switching", run, intent, proposal)
    touched |= _touched(proposal.plan)
    mark_unproven(run, {controller, *touched} & proposal.situation.facts.keys())
    _switch(run, intent, proposal)
    record = _commit(run, intent, proposal)
    record, proofs = admit_nodes(run, intent, proposal, record, touched)
    _parts_act("verified", run, intent, proposal)
    return proposal, record, proofs


def _parts_act(moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
    return sum(part.at(moment, run, intent, proposal) for part in run.parts) > 0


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


def _drain(run: Run, intent: Intent, proposal: Proposal) -> None:
    plan, target = proposal.plan, proposal.target
    controller = target.record.controller
    if slurm.answers(run.fleet[controller]):
        hold(run, controller, {**plan.holds, **dict.fromkeys(plan.drains, CHANGING)})
        if plan.drains:
            wait_until_empty(run, controller, plan.drains, intent.wait_seconds)
        # Jobs have been submitted since the plan was made.
        state = slurm.read_state(run.fleet[controller])
        refuse_faults(check_queue(state, target.cluster, state.nodes.keys() - target.record.nodes.keys(), plan.renamed))


def _switch(run: Run, intent: Intent, proposal: Proposal) -> None:
    """Put the new configuration in force."""
    plan, target = proposal.plan, proposal.target
    # Else one that the GPU check holds back would start by itself, and register against the old configuration.
    restarting = {
        name
        for name in plan.restarts.slurmds
        if name in plan.drains and proposal.situation.facts[name].units["slurmd"].exists
    }
    run.fleet.each(restarting, lambda session: session.must("systemctl", "stop", "slurmd", timeout=120))
    todos = [todo for todo in plan.todos if todo.step.stage == "configure"]
    # Running jobs call srun, which must not be newer than the daemons.
    last = [todo for todo in todos if plan.switch and not plan.switch.cold and todo.step.role in _COMMAND_ROLES]
    _apply(run, "Configuring hosts", target.record, [todo for todo in todos if todo not in last])
    opened = [todo.step.host for todo in todos if todo.step.role == "firewall"]
    refuse_faults(check_ports(run, target.record, plan.added, opened), "even with its own firewall opened")
    _parts_act("configured", run, intent, proposal)
    if plan.restarts:
        restart_daemons(run, target, plan)
    stamp_loaded(run, target)
    _apply(run, "Switching Slurm's commands", target.record, last)
    _parts_act("started", run, intent, proposal)


def _apply(run: Run, title: str, record: Record, todos: Sequence[Todo]) -> None:
    if hosts := {todo.step.host for todo in todos}:
        with run.report.phase(title, len(hosts)) as phase:
            apply_todos(run, record, todos, phase.detail)
            phase.advance(len(hosts))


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


def _rolled_back(run: Run, contact: Contact, intent: Intent, agreed: Proposal, error: LabslurmError) -> LabslurmError:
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
            _drain(run, intent, back)
            _switch(run, intent, back)
            prepare_hosts(run, situation, intent, previous, back.plan)
            admit_nodes(run, intent, back, _commit(run, intent, back), ())
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        return LabslurmError(error.cause, "Mend both, then run `labslurm install`.", evidence)
    but = f", but {fold(lost)} is behind" if lost else ""
    return LabslurmError(f"{error.cause} (the cluster is as it was before{but})", error.remedy, error.evidence)
