"""Waking sleeping nodes for a change."""

import json
from collections.abc import Collection
from dataclasses import replace

from labslurm import slurm
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.features.power.setup import PROGRAM
from labslurm.hostlist import fold
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.transport.session import Session

_SLACK_SECONDS = 60
_LOGIN_SECONDS = 120


def silent_bmcs(controller: Session, names: Collection[str]) -> dict[str, str]:
    """What is wrong, by node. It runs as the account that slurmctld runs it as."""
    output = controller.run(PROGRAM, "check", fold(names), user="slurm", timeout=300)
    try:
        return dict(json.loads(output.stdout))
    except ValueError:
        raise LabslurmError(
            f"{controller.name}: {PROGRAM} fails", "Run `labslurm install`, which restores it.", output.last_lines(3)
        ) from None


def wake(ctx: Context, situation: Situation, names: Collection[str], failures: dict[str, str]) -> dict[str, str]:
    """Connect to each under its Slurm name, and add to `failures` those that stay away.

    The connection counts as a user's process there, so it keeps the node on until the run ends.
    """
    controller, power = ctx.pool[situation.controller], situation.record.config.power_saving
    waiting, asked = set(names) - failures.keys(), set[str]()
    unconnected: set[str] = set()
    with ctx.report.phase(f"Waking {fold(names)}", len(names)) as phase:

        def connect() -> bool:
            ctx.pool.connect(replace(situation.hosts[name], name=name) for name in sorted(unconnected))
            for name in unconnected & ctx.pool.sessions.keys():
                ctx.pool.failures.pop(name, None)
                unconnected.remove(name)
                phase.advance()
            return not unconnected

        def all_up() -> bool:
            states = slurm.read_nodes(controller)
            for state in [states[name] for name in waiting]:
                if not state.asleep:
                    waiting.remove(state.name)
                    if "DOWN" in state.states:
                        failures[state.name] = state.reason
                    else:
                        unconnected.add(state.name)
            # Through Slurm, which would otherwise wait for a second boot if a job came for the node meanwhile.
            if off := {name for name in waiting - asked if "POWERED_DOWN" in states[name].states}:
                controller.check_output("scontrol", "update", f"NodeName={fold(off)}", "State=POWER_UP")
                asked.update(off)
            connect()
            return not waiting

        poll(all_up, (power.shutdown_minutes + power.boot_minutes) * 60 + _SLACK_SECONDS, longest_pause=2)
        poll(connect, _LOGIN_SECONDS, longest_pause=3)
    failures |= dict.fromkeys(waiting, "it has not booted in time")
    return failures | {name: ctx.pool.failures[name].cause for name in unconnected}
