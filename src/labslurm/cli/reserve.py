"""`labslurm reserve`."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.changing import host_names
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import ask_yes, has_terminal, print_section, results
from labslurm.errors import InputError, LabslurmError

if TYPE_CHECKING:
    from labslurm.features.reservations.listing import Listed
    from labslurm.workflows.reserve import Proposal, Wish

_WHEN = "2031-05-14, '2031-05-14 18:00' or 18:00"


def reserve(
    cluster: ClusterFlags,
    team: Annotated[str | None, typer.Option(metavar="NAME", help="Reserve for this team.")] = None,
    people: Annotated[list[str] | None, typer.Option(metavar="USERS", help="Or for these people: ada,bob.")] = None,
    nodes: Annotated[
        list[str] | None, typer.Option(metavar="HOSTS", help="These nodes, whole; with --gpus, where its cards may be.")
    ] = None,
    gpus: Annotated[str | None, typer.Option(metavar="[TYPE:]N", help="This many cards, with their cores.")] = None,
    start: Annotated[str, typer.Option("--from", metavar="WHEN", help=f"Its beginning: {_WHEN}.")] = "now",
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Its end. A day alone counts in full.")] = None,
    duration: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Or its length: 12h, 3d.")] = None,
    name: Annotated[str | None, typer.Option(help="What to call it.", show_default="after whom it is for")] = None,
    end: Annotated[str | None, typer.Option(metavar="NAME", help="End this reservation. Its jobs go on.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what is in the way, and reserve nothing.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Go ahead without asking.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Set nodes or cards aside for a deadline, and end no job. Without options, list the reservations.

    Example: labslurm reserve --team vision --gpus a6000:4 --until 2031-05-14
    Example: labslurm reserve --people ada,bob --nodes 'gpu[1-2]' --for 3d
    Example: labslurm reserve --end vision
    """
    from labslurm.workflows.reserve import Wish

    users = [user.strip() for text in people or () for user in text.split(",")]
    wish = Wish(team, list(dict.fromkeys(users)), host_names(nodes or ()), gpus, start, until, duration, name)
    is_new = dry_run or wish != Wish(None, [], [], None, "now", None, None, None)
    if is_new + (end is not None) + as_json > 1:
        raise InputError("making, ending and listing as JSON do not go together", "Give the options of one of them.")
    if is_new:
        _make(cluster, wish, dry_run, yes)
    elif end is not None:
        _end(cluster, end)
    else:
        _list(cluster, as_json)


def _make(cluster: ClusterFlags, wish: "Wish", dry_run: bool, yes: bool) -> None:
    from labslurm.workflows import reserve as workflow

    def agree(proposal: "Proposal") -> bool:
        _print_proposal(proposal)
        if dry_run or yes:
            return not dry_run
        if not has_terminal() and proposal.in_the_way:
            raise LabslurmError("jobs are in the way, and there is no terminal to ask on", "To go ahead, pass --yes.")
        if has_terminal() and not ask_yes("Reserve it?"):
            raise LabslurmError("stopped at your word")
        return True

    wish.check(time.time())
    with cluster.run("reserve") as ctx:
        made = workflow.reserve(ctx, wish, agree)
    if made:
        results.print(f"Reserved. Their jobs use it by themselves. `labslurm reserve --end {made.name}` ends it early.")


def _print_proposal(proposal: "Proposal") -> None:
    from labslurm.features.reservations.period import local

    results.print(f"{proposal.name}: {proposal.what} for {proposal.whom}, {proposal.period}.")
    print_section(
        "In the way. These jobs go on, and what they hold is free only once they have ended:",
        (
            f"job {job.id} of {job.user} on {job.node_list}, "
            + (f"until {local(job.ends)} at the latest" if job.ends else "with no time limit")
            for job in proposal.in_the_way
        ),
    )
    results.print("" if proposal.in_the_way else "No running job is in the way.")
    for note in proposal.notes:
        results.print(f"Note: {note}")


def _end(cluster: ClusterFlags, name: str) -> None:
    from labslurm.workflows.reserve import end_reservation

    with cluster.run("reserve") as ctx:
        ended = end_reservation(ctx, name)
    results.print(f"Ended {ended.name}.{f' Its jobs go on: {_ids(ended.jobs)}.' if ended.jobs else ''}")


def _ids(jobs: Sequence[str]) -> str:
    return ", ".join([*jobs[:20], *([f"and {len(jobs) - 20} more"] if jobs[20:] else [])])


def _list(cluster: ClusterFlags, as_json: bool) -> None:
    from labslurm.cli import json_models
    from labslurm.workflows.reserve import list_reservations

    with cluster.run("reserve") as ctx:
        listed = list_reservations(ctx)
    if as_json:
        json_models.Reservations.print({"reservations": listed})
    else:
        results.print("\n".join(map(line_of, listed)) or "Nothing is reserved.")


def line_of(reservation: "Listed") -> str:
    from labslurm.features.reservations.period import Period, local

    first, jobs = reservation.parts[0], reservation.jobs
    when = f"now, until {local(first.ends)}" if reservation.active else Period(first.starts, first.ends)
    running = f" Running in it: {_ids(jobs)}." if jobs else ""
    return f"{reservation.name}: {reservation.what} for {reservation.whom}, {when}.{running}"
