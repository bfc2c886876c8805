"""Waking nodes for a command that must reach every host."""

from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.presence import gather_hosts, powered_down
from labslurm.features.power.feature import wake_if_managed
from labslurm.plan.situation import Situation


def wake_powered_down(ctx: Context, contact: Contact, situation: Situation) -> Situation:
    if not (names := powered_down(situation)):
        return situation
    for name, failure in wake_if_managed(ctx, situation, names).items():
        ctx.report.warn(f"{name} did not wake ({failure})")
    return gather_hosts(ctx, contact)
