"""Asking the daemons themselves, whose files can be right while they are not. `doctor` and the plan both ask."""

from dataclasses import replace

from labslurm.checks.munge import INVALID
from labslurm.engine.context import Context
from labslurm.facts.output import Output
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

ASK_SLURMD = ("scontrol", "show", "slurmd")


def make_credential(session: Session) -> Output:
    """As an ordinary user, whom a closed folder keeps from munged's socket."""
    return session.run("munge", "--no-input", timeout=15, user="nobody")


def decode_credential(session: Session, credential: str) -> Output:
    return session.run("unmunge", "--no-output", stdin=credential, timeout=15)


def with_liveness(ctx: Context, situation: Situation) -> Situation:
    """The situation, with the daemons that run but do not do their work."""
    record, facts = situation.record, situation.facts
    members = [name for name in record.hosts if name in facts and "munge" in facts[name].stamped]
    if not record.installed or record.restoring or record.controller not in members:
        return situation
    controllers = make_credential(ctx.pool[record.controller])

    def ask(session: Session) -> tuple[str | None, bool]:
        name = session.name
        if not (controllers if name == record.controller else make_credential(session)).ok:
            return "munge", False
        if controllers.ok and decode_credential(session, controllers.stdout).code == INVALID:
            return None, True
        if name == record.controller and facts[name].units["slurmctld"].active and situation.slurm is None:
            return "slurmctld", False
        is_node = name in record.nodes and facts[name].units["slurmd"].active
        return "slurmd" if is_node and not session.run(*ASK_SLURMD, timeout=25).ok else None, False

    answers = ctx.pool.each(members, ask)
    return replace(
        situation,
        silent={name: daemon for name, (daemon, _) in answers.items() if daemon},
        other_key=frozenset(name for name, (_, refuses) in answers.items() if refuses),
    )
