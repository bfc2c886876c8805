"""Draining and resuming at an administrator's word."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from labslurm import slurm
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.test_jobs import TestResult
from labslurm.engine.change import Change, Proposal
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context, author
from labslurm.engine.drains import drain, wait_until_empty
from labslurm.engine.gather import gather_situation
from labslurm.errors import InputError
from labslurm.facts.slurm import OUR_REASON, Job
from labslurm.hostlist import fold
from labslurm.onhost import roll_slurm
from labslurm.phases.planning import plan_towards
from labslurm.phases.run_test_jobs import verify_and_resume
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.wanted import want

LONGEST_REASON = 200


def drain_by_hand(
    ctx: Context, names: Collection[str], reason: str | None, wait_seconds: float | None
) -> tuple[frozenset[str], list[Job]]:
    """It takes no lock: a node that is harming jobs cannot wait for another run to end."""
    reason = _checked(reason) or f"drained by {author()}"
    contact = make_contact(ctx, lock=None, only_controller=True)
    nodes, controller = contact.find_nodes(names), ctx.pool[contact.controller]
    slurm.require_answer(controller)
    drain(ctx, contact.controller, nodes, reason)
    _journal(ctx, contact.controller, f"drained {fold(nodes)}", reason)
    if wait_seconds is not None:
        wait_until_empty(ctx, contact.controller, nodes, wait_seconds)
    return nodes, slurm.read_state(controller).jobs_on(nodes)


def resume_by_hand(
    ctx: Context, names: Collection[str], reason: str | None, user: str | None
) -> tuple[frozenset[str], tuple[TestResult, ...]]:
    reason = _checked(reason)
    contact = make_contact(ctx, lock="resume")
    record, nodes = contact.installed_record(), contact.find_nodes(names)
    controller = ctx.pool[contact.controller]
    slurm.require_answer(controller)
    options = ChangeOptions("resume", accept=frozenset(), resume=True, verify_as=user)
    # The administrator's word outranks GPU processes from outside Slurm.
    situation = replace(gather_situation(ctx, contact, record.config, record), foreign_processes={})
    proposal = plan_towards(ctx, situation, options, record, frozenset())
    refuse_faults(_unfit(proposal, options, nodes), "it stays drained")
    states = slurm.read_nodes(controller)
    slurm.resume(controller, [states[name] for name in nodes & situation.asleep])
    awake = sorted(name for name in nodes - situation.asleep if states[name].out_of_service)
    tests: tuple[TestResult, ...] = ()
    if awake:
        ctx.pool.each(awake, lambda session: session.check_output("systemctl", "start", "slurmd", timeout=120))
        change = Change(**ctx.shared(), contact=contact, options=options, config=record.config)
        change.propose(replace(proposal, plan=Plan(resume=tuple(awake))))
        verify_and_resume(change)
        tests = change.tests
    _journal(ctx, contact.controller, f"resumed {fold(nodes)}", reason)
    return nodes, tests


def _unfit(proposal: Proposal, options: ChangeOptions, nodes: Collection[str]) -> Iterator[Finding]:
    situation = proposal.situation
    for finding in want(situation, options).findings:
        if finding.id.startswith(("gpu-", "topology-")) and (named := set(finding.hosts) & set(nodes)):
            yield replace(finding, hosts=tuple(named), severity="fault")
    stale = {todo.task.host for todo in proposal.plan.todos if todo.task.role in ("slurm_config", "munge")}
    for name in nodes:
        if name in stale or situation.record.hosts[name].behind:
            yield Finding(
                "behind", (name,), "it is behind the cluster", f"Run `labslurm refresh-gres {name} --resume`."
            )
        elif name not in situation.facts and name not in situation.asleep:
            absent = Finding("not-in-inventory", (name,), "it is not in the inventory", "Put it back there.")
            yield situation.unreachable.get(name, absent)


def _checked(reason: str | None) -> str | None:
    if reason is None:
        return None
    if not reason.isprintable() or len(reason) > LONGEST_REASON:
        raise InputError(f"the reason must be one line of at most {LONGEST_REASON} characters", "Shorten it.")
    # scontrol drops double quotes at the ends.
    reason = reason.replace('"', "'").strip()
    if reason.startswith(OUR_REASON.strip()):
        raise InputError(f"`{OUR_REASON}` marks the drains that labslurm clears by itself", "Start with other words.")
    if reason.startswith(roll_slurm.REASON.strip()):
        raise InputError(f"`{roll_slurm.REASON}` marks the drains that an update clears", "Start with other words.")
    return reason


def _journal(ctx: Context, controller: str, deed: str, reason: str | None) -> None:
    line = f"{author()} {deed}{f': {reason}' if reason else ''}"
    ctx.pool[controller].run("systemd-cat", "--identifier=labslurm", stdin=line)
