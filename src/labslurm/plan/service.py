"""Which nodes a change takes out of service, and which it puts back."""

from collections.abc import Collection

from labslurm.cluster.record import Record
from labslurm.facts.slurm import OUR_REASON, NodeState
from labslurm.hostlist import fold
from labslurm.plan.model import Plan
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation

BEHIND = f"{OUR_REASON}behind"
CHANGING = f"{OUR_REASON}waiting for its jobs to end before a change"
NEW_KEY = f"{OUR_REASON}the munge key is being changed; if this stays, run labslurm rotate-key"
UNINSTALLING = f"{OUR_REASON}the cluster is being uninstalled"
TRYING = f"{OUR_REASON}new jobs wait while new settings are tested"
UNVERIFIED = f"{OUR_REASON}not verified yet"
CARDS_IN_DOUBT = f"{OUR_REASON}its GPUs differ from the record; run labslurm refresh-gres"
FOREIGN_PROCESSES = f"{OUR_REASON}GPUs in use outside Slurm by "


def plan_service(
    situation: Situation, options: ChangeOptions, wanted: Record, drains: Collection[str], in_doubt: Collection[str]
) -> Plan:
    previous = situation.record
    states = situation.slurm.nodes if situation.slurm else {}
    changing = wanted.files != previous.files or options.switch is not None
    away = [name for name in wanted.hosts if name not in situation.facts]
    behind = tuple(name for name in away if changing or wanted.hosts[name].behind)
    renewed = {name for name in wanted.nodes if name in drains or not wanted.hosts[name].verified}
    holds, resume, kept = {}, [], []
    for name in wanted.nodes:
        state = states.get(name) or NodeState(name, frozenset())
        if name in away or name in in_doubt:
            needed = name in behind or name in in_doubt
            if needed and "DRAIN" not in state.states and not state.held_by_person:
                holds[name] = BEHIND if name in away else CARDS_IN_DOUBT
        elif state.held_by_person and not (options.resume and (name in (options.accept or ()) or name in renewed)):
            if name in renewed:
                kept.append(name)
        elif state.reason.startswith(FOREIGN_PROCESSES) and name in situation.foreign_processes and name not in drains:
            continue
        elif name in renewed or _ours_to_resume(state):
            resume.append(name)
    notes = [f"{fold(kept)}: a person drained it, so it stays drained and untested until `labslurm resume`"]
    return Plan(holds=holds, behind=behind, resume=tuple(resume), notes=tuple(notes if kept else ()))


def _ours_to_resume(state: NodeState) -> bool:
    # Slurm's other drains, such as for a process that it could not kill, need a person's eye first.
    fixed_by_a_restart = state.reason.startswith(("Not responding", "Low ", "gres/"))
    return state.held_by_us or state.held_by_person or (state.out_of_service and fixed_by_a_restart)
