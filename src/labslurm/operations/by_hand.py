"""Draining and resuming at an administrator's word."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from labslurm.checks.finding import Finding, refuse_faults
from labslurm.checks.proofs import Proof
from labslurm.errors import InputError
from labslurm.facts.slurm import OUR_REASON, Job
from labslurm.hostlist import fold
from labslurm.operations.admit import admit_nodes
from labslurm.operations.drains import drain, wait_until_empty
from labslurm.operations.propose import Proposal, plan_towards
from labslurm.operations.run import Run, author
from labslurm.operations.survey import make_contact, survey
from labslurm.plan.intent import Intent
from labslurm.plan.model import Plan
from labslurm.plan.wanted import want
from labslurm.remote import slurm

LONGEST_REASON = 200


def drain_nodes(
    run: Run, names: Collection[str], reason: str | None, wait_seconds: float | None
) -> tuple[frozenset[str], list[Job]]:
    """It takes no lock: a node that is harming jobs cannot wait for another run to end."""
    reason = _checked(reason) or f"drained by {author()}"
    contact = make_contact(run, lock=None, only_controller=True)
    nodes, controller = contact.find_nodes(names), run.fleet[contact.controller]
    slurm.require_answer(controller)
    drain(run, contact.controller, nodes, reason)
    _journal(run, contact.controller, f"drained {fold(nodes)}", reason)
    if wait_seconds is not None:
        wait_until_empty(run, contact.controller, nodes, wait_seconds)
    return nodes, slurm.read_state(controller).jobs_on(nodes)


def resume_nodes(
    run: Run, names: Collection[str], reason: str | None, user: str | None
) -> tuple[frozenset[str], tuple[Proof, ...]]:
    reason = _checked(reason)
    contact = make_contact(run, lock="resume")
    record, nodes = contact.installed_record(), contact.find_nodes(names)
    controller = run.fleet[contact.controller]
    slurm.require_answer(controller)
    intent = Intent("resume", accept=frozenset(), resume=True, verify_as=user)
    # The administrator's word outranks GPU processes from outside Slurm.
    situation = replace(survey(run, contact, record.config, record), gpu_squatters={})
    proposal = plan_towards(run, situation, intent, record, frozenset())
    refuse_faults(_unfit(proposal, intent, nodes), "it stays drained")
    states = slurm.read_nodes(controller)
    slurm.resume(controller, [states[name] for name in nodes & situation.asleep])
    awake = sorted(name for name in nodes - situation.asleep if states[name].out_of_service)
    proofs: tuple[Proof, ...] = ()
    if awake:
        run.fleet.each(awake, lambda session: session.must("systemctl", "start", "slurmd", timeout=120))
        _, proofs = admit_nodes(run, intent, replace(proposal, plan=Plan(admit=tuple(awake))), record, ())
    _journal(run, contact.controller, f"resumed {fold(nodes)}", reason)
    return nodes, proofs


def _unfit(proposal: Proposal, intent: Intent, nodes: Collection[str]) -> Iterator[Finding]:
    situation = proposal.situation
    for finding in want(situation, intent).findings:
        if finding.id.startswith(("gpu-", "topology-")) and (named := set(finding.hosts) & set(nodes)):
            yield replace(finding, hosts=tuple(named), severity="fault")
    stale = {todo.step.host for todo in proposal.plan.todos if todo.step.role in ("slurm_config", "munge")}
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
    return reason


def _journal(run: Run, controller: str, deed: str, reason: str | None) -> None:
    line = f"{author()} {deed}{f': {reason}' if reason else ''}"
    run.fleet[controller].run("systemd-cat", "--identifier=labslurm", stdin=line)
