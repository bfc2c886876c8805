"""A plan in words, and as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from labslurm.cli.output import messages, print_section, results
from labslurm.hostlist import fold
from labslurm.plan.model import FileDiff, Plan

_COLOURS = {"+": "green", "-": "red"}


def print_plan(plan: Plan, whole: bool = False) -> None:
    """The files of a new host are long and all new, so they are shown only if `whole`."""
    sections = {
        "Upgrade": [str(plan.switch), *plan.switch.consequences] if plan.switch else [],
        "Hosts": [
            *(f"{verb} {fold(names)}" for verb, names in (("add", plan.added), ("remove", plan.removed)) if names),
            *(f"rename {old} to {new}" for old, new in plan.renamed.items()),
        ],
        **{title: list(lines) for title, lines in plan.sections.items()},
        "Hardware": [f"{name}: {line}" for name, lines in plan.hardware.items() for line in lines],
        "Settings": [*plan.settings, *(f"no longer {text}" for text in plan.turned_off)],
        "Work": list(_work(plan)),
    }
    if plan.has_work:
        for title, lines in sections.items():
            print_section(title, lines)
        for diff in plan.diffs:
            if whole or not set(diff.hosts) <= set(plan.added):
                _print_diff(diff)
        print_section("Then, in order", [f"{number}. {text}" for number, text in enumerate(_order(plan), 1)])
        print_section("Jobs to wait for", [f"{job} on {fold(job.nodes)}" for job in plan.jobs])
        results.print()
    for note in plan.notes:
        messages.print(f"Note: {note}.")
    for finding in plan.findings:
        if finding.severity == "warning":
            messages.print(f"Warning: {finding}. {finding.remedy}", style="yellow")
            for line in finding.evidence:
                messages.print(f"  {line}")
    if plan.behind:
        behind = f"{fold(plan.behind)} is behind: it keeps its last facts, and catches up on the next run"
        messages.print(f"Warning: {behind}.", style="yellow")


def _work(plan: Plan) -> Iterator[str]:
    for job in plan.compiles:
        yield f"{job.host}: compile Slurm for {job.platform} with {job.jobs} jobs; needs {', '.join(job.packages)}"
    hosts = defaultdict(list)
    for todo in plan.todos:
        hosts[todo.task.role, todo.why].append(todo.task.host)
    for (role, why), names in hosts.items():
        yield f"{fold(names)}: {role} ({why})"


def _print_diff(diff: FileDiff) -> None:
    results.print(f"\n{diff.path} on {fold(diff.hosts)}", style="bold")
    if diff.edited_by_hand:
        results.print("  It was edited by hand, and the edit will be overwritten.", style="yellow")
    for line in diff.lines:
        results.print(f"  {line}", style=_COLOURS.get(line[:1]))
    for hint in diff.keep_with:
        results.print(f"  To keep it, put this in labslurm.yml:  {hint}", style="yellow")


def _order(plan: Plan) -> Iterator[str]:
    for reason in dict.fromkeys(plan.holds.values()):
        yield f"drain {fold(name for name, why in plan.holds.items() if why == reason)} ({reason})"
    cold = plan.switch and plan.switch.cold
    if cold:
        yield "take no new jobs, and wait until the queue is empty"
    if plan.drains:
        yield f"drain {fold(plan.drains)}{'' if cold else ' and wait until no job runs there'}"
    if plan.switch:
        yield "back up, stop Slurm and set its state aside" if cold else "back up"
    if plan.trial and plan.trial.node_keys and not plan.switch:
        yield f"try {', '.join(plan.trial.node_keys)} on one node, with a test job"
    yield from restart_order(plan)
    if plan.resume:
        yield f"test {fold(plan.resume)} with real jobs, and put in service"
    if unproven := set(plan.unproven) - set(plan.resume):
        yield f"test {fold(unproven)}, which the last change did not get to"
    if plan.removed:
        yield f"stop Slurm on {fold(plan.removed)} and take the munge key away"


def restart_order(plan: Plan) -> Iterator[str]:
    services = defaultdict(list)
    for todo in plan.todos:
        if todo.task.service and not todo.forced:
            services[todo.task.service].append(todo.task.host)
    yield from (
        f"{'start' if plan.first_install else 'restart'} {service} on {fold(hosts)}"
        for service, hosts in services.items()
    )
    restarts = plan.restarts
    if plan.first_install:
        yield from ("start slurmctld", f"start slurmd on {fold(restarts.slurmds)}")
        return
    if restarts.controller_first:
        yield from ["restart slurmctld"] if restarts.slurmctld else ()
        yield from [f"restart slurmd on {fold(restarts.slurmds)}"] if restarts.slurmds else ()
        return
    if restarts.slurmctld:
        yield "stop slurmctld (jobs keep running)"
    if restarts.slurmds:
        yield f"restart slurmd on {fold(restarts.slurmds)}"
    if restarts.slurmctld:
        yield "start slurmctld"
    if restarts.reload:
        yield "reload the settings with scontrol reconfigure"


def plan_as_json(plan: Plan) -> dict[str, Any]:
    return {
        "changes": plan.has_work,
        "needs_yes": plan.needs_yes,
        "added": plan.added,
        "removed": plan.removed,
        "renamed": plan.renamed,
        "hardware": plan.hardware,
        "settings": plan.settings,
        "turned_off": plan.turned_off,
        "compiles": plan.compiles,
        "roles": [{"host": todo.task.host, "role": todo.task.role, "why": todo.why} for todo in plan.todos],
        "files": plan.diffs,
        "restarts": list(restart_order(plan)),
        "drains": plan.drains,
        "holds": plan.holds,
        "jobs": plan.jobs,
        "verify": plan.resume,
        "unproven": plan.unproven,
        "behind": plan.behind,
        "adoption": plan.sections,
        "notes": plan.notes,
        "findings": plan.findings,
    }
