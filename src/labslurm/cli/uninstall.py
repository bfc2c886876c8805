"""`labslurm uninstall`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.changing import DEFAULT_WAIT, ChangeFlags, WaitLimitOption
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import has_terminal, messages, print_section, results
from labslurm.errors import InputError, LabslurmError
from labslurm.hostlist import fold

if TYPE_CHECKING:
    from labslurm.engine.data import Kind
    from labslurm.workflows.uninstall import Uninstall


def uninstall(
    cluster: ClusterFlags,
    name: Annotated[
        str | None, typer.Option("--cluster", metavar="NAME", help="The cluster's name, in place of being asked.")
    ] = None,
    delete_state: Annotated[
        bool, typer.Option("--delete-state", help="Delete the queue and the accounting database too.")
    ] = False,
    delete_directory: Annotated[
        bool, typer.Option("--delete-directory", help="Delete the managed directory's accounts too. Homes stay.")
    ] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Start no more jobs, and wait for those that run.")] = False,
    wait_limit: WaitLimitOption = DEFAULT_WAIT,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Leave this host as it is, for a later run.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", hidden=True)] = False,
) -> None:
    """Take the cluster off all hosts. Users' data, the queue and the accounting database stay.

    Example: labslurm uninstall
    Example: labslurm uninstall --cluster lab --wait --delete-state
    """
    from labslurm.workflows import uninstall as operation

    flags = ChangeFlags(skip)
    asked: dict[Kind, bool] = {"state": delete_state, "directory": delete_directory}
    with flags.run(cluster, "uninstall") as (ctx, contact):
        flags.options("uninstall", contact)  # It refuses a --skip that names no host, or the controller.
        delete, seconds = [kind for kind in asked if asked[kind]], wait_limit if wait else None
        removal = operation.Uninstall(**ctx.shared(), contact=contact, delete=delete, wait_seconds=seconds)
        operation.uninstall(removal, lambda it: _confirm(it, name))
    if left := removal.away:
        raise LabslurmError(
            f"{fold(left)} was not reached, and is still set up for the cluster. The other hosts are done",
            "Run the same command again when it is back.",
        )
    done = "is uninstalled" if removal.has_work else "was uninstalled before, and nothing was changed"
    results.print(f"The cluster {removal.cluster} {done}.")


def _confirm(removal: "Uninstall", name: str | None) -> None:
    _print_plan(removal)
    if not removal.has_work:
        return
    if name is None and has_terminal():
        messages.print(f"To uninstall the cluster {removal.cluster}, type its name: ", end="")
        if sys.stdin.readline().strip() != removal.cluster:
            raise LabslurmError("that is not its name (nothing was changed)")
    elif name is None:
        raise LabslurmError(
            "uninstall needs the cluster's name, and there is no terminal to ask on (nothing was changed)",
            f"If the plan above is what you want, pass --cluster {removal.cluster}. --yes does not cover this.",
        )
    elif name != removal.cluster:
        raise InputError(
            f"the cluster on {removal.contact.controller} is {removal.cluster}, not {name} (nothing was changed)",
            "Check --inventory and --cluster.",
        )


def _print_plan(removal: "Uninstall") -> None:
    from labslurm.engine.presence import why_away

    situation = removal.situation
    jobs = situation.slurm.jobs if situation.slurm else ()
    hosts, running = [*removal.hosts, *removal.asleep], [job for job in jobs if job.nodes]
    waiting = len(jobs) - len(running)
    undone = (
        f"{fold(hosts)}: Slurm and munge are stopped, and their units, builds, settings and keys removed",
        f"{fold(hosts)}: labslurm's changes to logins, mounts, /etc/hosts and the firewall are undone",
        *([f"{fold(removal.asleep)} is woken first"] if removal.asleep else ()),
    )
    print_section("Uninstall", undone if hosts else ())
    print_section("Jobs to wait for", (f"{job} on {fold(job.nodes)}" for job in running))
    print_section("Delete, for good", (f"{it.folder}: {it.title}" for it in removal.deleted))
    kept = [
        f"{it.folder} on {fold(names)}: {it.title}" for it, names in removal.data.items() if it not in removal.deleted
    ]
    print_section("Keep", ["users' files, the packages other than sssd's, and the accounts munge and slurm", *kept])
    away = [f"{name}: {why_away(situation, name)}" for name in removal.away if name not in removal.asleep]
    print_section("Out of reach, and left as it is", away)
    if waiting:
        fate = "are deleted" if any(it.kind == "state" for it in removal.deleted) else "start after a new install"
        print_section("Waiting jobs", [f"{waiting} in the queue, which {fate}"])
    results.print()
