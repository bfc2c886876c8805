"""Which of a cluster's hosts a command can work on, where it must have them all."""

from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation
from labslurm.plan.situation import Situation


def gather_hosts(ctx: Context, contact: Contact) -> Situation:
    """The hosts and Slurm, without the features: a directory that is down is no reason to stop."""
    return gather_situation(ctx.without_features(), contact, contact.record.config, contact.record)


def members(situation: Situation) -> list[str]:
    """The hosts that answer and are ours. Another machine may have taken over a dead node's address."""
    record = situation.record
    return [
        name
        for name, facts in situation.facts.items()
        if name in record.hosts and facts.membership and facts.membership.cluster_id == record.cluster_id
    ]


def why_away(situation: Situation, name: str) -> str:
    if name in situation.facts:
        return "the machine that answers there is not of this cluster"
    if name in situation.unreachable:
        return situation.unreachable[name].cause
    return "skipped" if name in situation.hosts else "it is not in the inventory"


def powered_down(situation: Situation) -> set[str]:
    """A node that was skipped is left asleep."""
    return set(situation.asleep & situation.unreachable.keys())
