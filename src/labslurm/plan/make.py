"""Putting a plan together from what is wanted and what is observed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from labslurm.catalog.distributions import distribution_of
from labslurm.catalog.series import SERIES
from labslurm.checks.finding import Finding, merged
from labslurm.checks.hosts import BUILD_MB
from labslurm.checks.test_jobs import with_room
from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.hardware import describe_change
from labslurm.cluster.ids import PREFERRED
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.hostlist import fold
from labslurm.plan import safety
from labslurm.plan.conf_changes import ConfChange, compare
from labslurm.plan.conf_needs import Need
from labslurm.plan.diffs import file_diffs, setting_changes
from labslurm.plan.job_start import exposed_by_restarts, plan_trial
from labslurm.plan.lost_folders import SPOOL_LOST, check_spool, check_state_folder, untracked_nodes
from labslurm.plan.model import Compile, Plan, Todo
from labslurm.plan.options import ChangeOptions
from labslurm.plan.renames import find_renamed
from labslurm.plan.restarts import plan_restarts
from labslurm.plan.service import CHANGING, TRYING, plan_service
from labslurm.plan.situation import Situation
from labslurm.plan.stamps import NEW_DEPENDENCY, UNTESTED, UNVERIFIED_STAMP, Observed, only_writes, why_run
from labslurm.plan.tasks import Task

MB_PER_COMPILER = 512
_NOT_ITS_OWN = (None, NEW_DEPENDENCY)


@dataclass(frozen=True)
class Target:
    """A state to bring the hosts to."""

    record: Record
    cluster: Cluster
    tasks: Sequence[Task]
    in_doubt: frozenset[str] = frozenset()


def make_plan(
    situation: Situation,
    options: ChangeOptions,
    target: Target,
    observed: Mapping[str, Observed],
    built: Collection[str],
) -> Plan:
    """`built` are the platforms whose build is cached."""
    previous, wanted, state = situation.record, target.record, situation.slurm
    change = compare(previous.files, wanted.files, SERIES[wanted.chosen_build.series].reload_adds_nodes)
    todos = _todos(_with_munge_faults(situation, target.tasks, observed), observed, options.full, situation.facts)
    cut_off = _cut_off(situation, todos) - target.in_doubt
    restarts = plan_restarts(previous, wanted, change.need, target.tasks, observed, target.in_doubt, cut_off)
    # No slurmd may be newer than slurmctld. With new nodes they restart while it is down, which holds to that too.
    if options.switch and wanted.nodes.keys() == previous.nodes.keys():
        restarts = replace(restarts, controller_first=True)
    leaving = {*previous.nodes, *(state.nodes if state else ())} - wanted.nodes.keys()
    emptied = {todo.task.host for todo in todos if todo.task.needs_empty_node and not todo.forced}
    emptied &= (wanted if options.adopt else previous).nodes.keys()
    if options.switch and options.switch.cold:
        emptied |= previous.nodes.keys() & situation.facts.keys()
    drains = sorted(_unsafe_nodes(previous, wanted, change, observed[wanted.controller], options) | leaving | emptied)
    renamed = {old: new for old, new in find_renamed(situation).items() if new in wanted.hosts}
    untracked = untracked_nodes(situation, observed)
    service = _keeping_out(plan_service(situation, options, wanted, drains, target.in_doubt), situation, untracked)
    serving = [name for name in _serving(situation, options, target) if name not in untracked]
    trial = plan_trial(change, serving, switching=options.switch is not None)
    held = trial.nodes if trial else exposed_by_restarts(restarts, serving, wanted.files)
    holds = {**{name: TRYING for name in held if name not in drains}, **service.holds}
    service = replace(service, trial=trial, holds=holds, resume=tuple(dict.fromkeys(service.resume + held)))
    if trial:
        # A reload reaches the nodes some time after it has ended, and an old script may be removed by then.
        nodes = [name for name in wanted.nodes if name in situation.facts and name not in target.in_doubt]
        restarts = replace(restarts, slurmds=tuple(dict.fromkeys((*restarts.slurmds, *nodes))))
    partitions = [partition.name for partition in target.cluster.partitions]
    compiles, build_faults = _compiles(situation.facts, todos, built)
    settings, turned_off = setting_changes(previous.config, wanted.config)
    retimed = previous.installed and any(key.startswith("PartitionName=") for key in change.keys)
    findings = [
        *build_faults,
        *safety.check_refused_keys(change, safety.keys_freed(options, previous, wanted)),
        *safety.check_blind_drain(situation, drains),
        *(() if options.accept_fewer_gpus else safety.check_fewer_gpus(previous, wanted)),
        *(safety.check_queue(state, partitions, leaving, renamed) if state else ()),
        *(safety.check_time_limits(state, cluster_of(previous), target.cluster) if retimed and state else ()),
        *check_state_folder(situation, observed),
        *check_spool(untracked),
        *(safety.check_lost_types(state, target.cluster) if state and drains else ()),
    ]
    return replace(
        service,
        first_install=not previous.installed,
        switch=options.switch,
        todos=todos,
        compiles=compiles,
        diffs=file_diffs(target.tasks, observed, previous),
        restarts=restarts,
        added=tuple(name for name in wanted.hosts if name not in {*previous.hosts, *renamed.values()}),
        renamed=renamed,
        removed=tuple(sorted(options.remove)),
        hardware={
            name: tuple(lines)
            for name, hardware in wanted.nodes.items()
            if name in previous.nodes and (lines := describe_change(previous.nodes[name], hardware))
        },
        settings=settings,
        turned_off=(*turned_off, *(f"the partition {name}" for name in sorted(change.removed_partitions))),
        drains=tuple(drains),
        jobs=tuple(state.jobs_on(drains)) if state else (),
        unproven=_unproven(situation, target),
        notes=(*_notes(situation, wanted), *service.notes, *target.cluster.warnings),
        findings=tuple(merged(findings)),
    )


def _todos(
    tasks: Sequence[Task], observed: Mapping[str, Observed], full: bool, facts: Mapping[str, HostFacts]
) -> tuple[Todo, ...]:
    def todo(task: Task, why: str | None) -> Todo:
        is_new = "slurm_config" not in facts[task.host].stamped
        writes = () if full else only_writes(task, observed[task.host], is_new)
        return Todo(task, why or "--full", forced=why in _NOT_ITS_OWN, only_writes=writes, on_new_host=is_new)

    reasons = [(task, why_run(task, observed[task.host])) for task in tasks]
    return tuple(todo(task, why) for task, why in reasons if why or full)


def _cut_off(situation: Situation, todos: Sequence[Todo]) -> set[str]:
    states = situation.slurm.nodes.values() if situation.slurm else ()
    silent = {state.name for state in states if "NOT_RESPONDING" in state.states and not state.asleep}
    return silent | situation.silent.keys() | {todo.task.host for todo in todos if todo.outdates_daemons}


def _with_munge_faults(situation: Situation, tasks: Sequence[Task], observed: Mapping[str, Observed]) -> list[Task]:
    """Two munged that disagree do not tell which has loaded the key on disk, unless one's files explain it."""
    explained = {
        task.host for task in tasks if task.role == "munge" and why_run(task, observed[task.host]) not in _NOT_ITS_OWN
    }
    faults = {name: "munged does not answer" for name, daemon in situation.silent.items() if daemon == "munge"}
    if situation.controller not in explained and (others := situation.other_key - explained):
        cause = f"munged on {fold(others)} and on {situation.controller} hold different keys"
        faults |= dict.fromkeys((*others, situation.controller), cause)
    return [
        replace(task, fault=faults.get(task.host)) if task.role == "munge" and task.host not in explained else task
        for task in tasks
    ]


def _serving(situation: Situation, options: ChangeOptions, target: Target) -> list[str]:
    """The nodes on which users' jobs can start during this change, under the Slurm that they have now."""
    previous, state = situation.record, situation.slurm
    if state is None or not previous.installed or previous.restoring or (options.switch and options.switch.cold):
        return []
    staying = [name for name, it in previous.nodes.items() if target.record.nodes.get(name) == it]
    staying = [name for name in staying if name not in target.in_doubt]
    present = (state.nodes[name] for name in staying if name in situation.facts and name in state.nodes)
    return [node.name for node in present if not node.out_of_service or node.reason in (TRYING, CHANGING)]


def _keeping_out(service: Plan, situation: Situation, untracked: Collection[str]) -> Plan:
    states = situation.slurm.nodes if situation.slurm else {}
    due = [name for name in untracked if name not in states or states[name].reason != SPOOL_LOST]
    due = [name for name in due if not (name in states and states[name].held_by_person)]
    resume = tuple(name for name in service.resume if name not in untracked)
    return replace(service, holds={**service.holds, **dict.fromkeys(due, SPOOL_LOST)}, resume=resume)


def _unproven(situation: Situation, target: Target) -> tuple[str, ...]:
    state = situation.slurm
    free = {name for name in with_room(target.cluster, state) if not state.nodes[name].out_of_service} if state else ()
    return tuple(
        name
        for name, host in situation.facts.items()
        if name in target.record.hosts
        and (UNVERIFIED_STAMP in host.stamped or (UNTESTED in host.stamped and name in free))
    )


def _unsafe_nodes(
    previous: Record, wanted: Record, change: ConfChange, controller: Observed, options: ChangeOptions
) -> set[str]:
    """The nodes whose running jobs would not survive. slurmctld may have loaded a hand edit, so the disk counts too."""
    if not previous.installed:
        return set()
    on_disk = {name: controller.texts[f"{wanted.layout.config_dir}/{name}"] or "" for name in wanted.files}
    changes = (change, compare(on_disk, wanted.files))
    # The former controller passes on what running jobs send to it.
    harmless = ("SlurmctldHost",) if options.moves_controller else ()
    if any(need == Need.IDLE and key not in harmless for each in changes for key, need in each.keys.items()):
        return set(previous.nodes)
    swapped = {name for name, now in wanted.nodes.items() if previous.nodes.get(name, now).cards != now.cards}
    return swapped.union(*(each.reshaped_nodes & previous.nodes.keys() for each in changes))


def _compiles(
    facts: Mapping[str, HostFacts], todos: Sequence[Todo], built: Collection[str]
) -> tuple[tuple[Compile, ...], list[Finding]]:
    def jobs(name: str) -> int:
        return max(1, min(facts[name].cores, facts[name].available_mb // MB_PER_COMPILER))

    installing = [todo.task.host for todo in todos if todo.task.role == "slurm_install"]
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
    notes = [
        f"{name}: {daemon} runs but does not answer" for name, daemon in situation.silent.items() if daemon != "munge"
    ]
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
