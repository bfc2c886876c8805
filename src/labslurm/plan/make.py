"""Putting a plan together from what is wanted and what is observed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from labslurm.catalog.distributions import distribution_of
from labslurm.checks.finding import Finding, merged
from labslurm.checks.hosts import BUILD_MB
from labslurm.cluster.hardware import describe_change
from labslurm.cluster.ids import PREFERRED
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.hostlist import fold
from labslurm.plan import safety
from labslurm.plan.conf_changes import ConfChange, Need, compare
from labslurm.plan.diffs import file_diffs, setting_changes
from labslurm.plan.intent import Intent
from labslurm.plan.model import Compile, Plan, Todo
from labslurm.plan.renames import find_renamed
from labslurm.plan.restarts import plan_restarts
from labslurm.plan.service import plan_service
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import UNPROVEN, Observed, why_run
from labslurm.plan.steps import Step

MB_PER_COMPILER = 512


@dataclass(frozen=True)
class Target:
    """A state to bring the hosts to."""

    record: Record
    cluster: Cluster
    steps: Sequence[Step]
    in_doubt: frozenset[str] = frozenset()


def make_plan(
    situation: Situation, intent: Intent, target: Target, observed: Mapping[str, Observed], built: Collection[str]
) -> Plan:
    """`built` are the platforms whose build is cached."""
    previous, wanted, state = situation.record, target.record, situation.slurm
    change = compare(previous.files, wanted.files)
    todos = _todos(target.steps, observed, intent.full)
    restarts = plan_restarts(
        previous,
        wanted,
        change.need,
        target.steps,
        observed,
        target.in_doubt,
        _cut_off(situation, todos) - target.in_doubt,
    )
    # No slurmd may be newer than slurmctld. With new nodes they restart while it is down, which holds to that too.
    if intent.switch and wanted.nodes.keys() == previous.nodes.keys():
        restarts = replace(restarts, controller_first=True)
    leaving = {*previous.nodes, *(state.nodes if state else ())} - wanted.nodes.keys()
    emptied = {todo.step.host for todo in todos if todo.step.needs_empty_node and not todo.forced}
    emptied &= (wanted if intent.adopt else previous).nodes.keys()
    if intent.switch and intent.switch.cold:
        emptied |= previous.nodes.keys() & situation.facts.keys()
    drains = sorted(_unsafe_nodes(previous, wanted, change, observed[wanted.controller], intent) | leaving | emptied)
    renamed = {old: new for old, new in find_renamed(situation).items() if new in wanted.hosts}
    service = plan_service(situation, intent, wanted, drains, target.in_doubt)
    compiles, build_faults = _compiles(situation.facts, todos, built)
    settings, turned_off = setting_changes(previous.config, wanted.config)
    findings = [
        *build_faults,
        *safety.check_refused_keys(change, safety.keys_freed(intent, previous, wanted)),
        *safety.check_blind_drain(situation, drains),
        *(() if intent.accept_fewer_gpus else safety.check_fewer_gpus(previous, wanted)),
        *(safety.check_queue(state, target.cluster, leaving, renamed) if state else ()),
        *(safety.check_lost_types(state, target.cluster) if state and drains else ()),
    ]
    return replace(
        service,
        first_install=not previous.installed,
        switch=intent.switch,
        todos=todos,
        compiles=compiles,
        diffs=file_diffs(target.steps, observed, previous),
        restarts=restarts,
        added=tuple(name for name in wanted.hosts if name not in {*previous.hosts, *renamed.values()}),
        renamed=renamed,
        removed=tuple(sorted(intent.remove)),
        hardware={
            name: tuple(lines)
            for name, hardware in wanted.nodes.items()
            if name in previous.nodes and (lines := describe_change(previous.nodes[name], hardware))
        },
        settings=settings,
        turned_off=(*turned_off, *(f"the partition {name}" for name in sorted(change.removed_partitions))),
        drains=tuple(drains),
        jobs=tuple(state.jobs_on(drains)) if state else (),
        unproven=tuple(name for name, host in situation.facts.items() if name in observed and UNPROVEN in host.stamped),
        notes=(*_notes(situation, wanted), *service.notes, *target.cluster.warnings),
        findings=tuple(merged(findings)),
    )


def _todos(steps: Sequence[Step], observed: Mapping[str, Observed], full: bool) -> tuple[Todo, ...]:
    reasons = [(step, why_run(step, observed[step.host])) for step in steps]
    return tuple(Todo(step, why or "--full", forced=why is None) for step, why in reasons if why or full)


def _cut_off(situation: Situation, todos: Sequence[Todo]) -> set[str]:
    states = situation.slurm.nodes.values() if situation.slurm else ()
    silent = {state.name for state in states if "NOT_RESPONDING" in state.states and not state.asleep}
    return silent | {todo.step.host for todo in todos if todo.step.role == "munge" and not todo.forced}


def _unsafe_nodes(
    previous: Record, wanted: Record, change: ConfChange, controller: Observed, intent: Intent
) -> set[str]:
    """The nodes whose running jobs would not survive. slurmctld may have loaded a hand edit, so the disk counts too."""
    if not previous.installed:
        return set()
    on_disk = {name: controller.texts[f"{wanted.layout.config_dir}/{name}"] or "" for name in wanted.files}
    changes = (change, compare(on_disk, wanted.files))
    # The former controller passes on what running jobs send to it.
    harmless = ("SlurmctldHost",) if intent.moves_controller else ()
    if any(need == Need.IDLE and key not in harmless for each in changes for key, need in each.keys.items()):
        return set(previous.nodes)
    swapped = {name for name, now in wanted.nodes.items() if previous.nodes.get(name, now).cards != now.cards}
    return swapped.union(*(each.reshaped_nodes & previous.nodes.keys() for each in changes))


def _compiles(
    facts: Mapping[str, HostFacts], todos: Sequence[Todo], built: Collection[str]
) -> tuple[tuple[Compile, ...], list[Finding]]:
    def jobs(name: str) -> int:
        return max(1, min(facts[name].cores, facts[name].available_mb // MB_PER_COMPILER))

    installing = [todo.step.host for todo in todos if todo.step.role == "slurm_install"]
    compiles, faults = [], []
    for platform in sorted({facts[name].platform for name in installing} - set(built)):
        hosts = [name for name in installing if facts[name].platform == platform]
        if roomy := [name for name in hosts if facts[name].free_mb["/var/cache"] >= BUILD_MB]:
            builder = max(roomy, key=jobs)
            packages = distribution_of(facts[builder].distribution).build_packages
            compiles.append(Compile(platform, builder, jobs(builder), packages))
        else:
            cause = f"too little disk: compiling Slurm needs {BUILD_MB} MB in /var/cache on one of them"
            faults.append(Finding("disk-full", tuple(hosts), cause, "Free some space there."))
    return tuple(compiles), faults


def _notes(situation: Situation, wanted: Record) -> list[str]:
    notes = []
    if not situation.record.installed:
        notes.append(f"Slurm {wanted.chosen_build.version} is built from {wanted.chosen_build.origin}")
        notes += [
            f"{name} gets the ids {ids.uid}:{ids.gid} on every host, as {PREFERRED[name]} is taken or it has others"
            for name, ids in wanted.ids.items()
            if (ids.uid, ids.gid) != (PREFERRED[name],) * 2 and getattr(wanted.config.ids, name) is None
        ]
    if estimated := wanted.nodes.keys() - situation.record.nodes.keys() - situation.slurmd_c.keys():
        notes.append(f"{fold(estimated)}: CPUs and memory are estimates until Slurm is there to run `slurmd -C`")
    return notes
