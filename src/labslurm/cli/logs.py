"""`labslurm logs`."""

from pathlib import Path
from typing import Annotated

import typer

from labslurm.cli.changing import host_names
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import messages, print_json, results
from labslurm.errors import InputError

SHOWN_LINES, BUNDLED_LINES = 200, 5000


def logs(
    cluster: ClusterFlags,
    hosts: Annotated[list[str] | None, typer.Argument(metavar="HOST", show_default="every host")] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Only the lines that name this job.")] = None,
    since: Annotated[str | None, typer.Option(help="An age such as 2h, or a time such as '2025-01-31 14:00'.")] = None,
    lines: Annotated[
        int | None, typer.Option("--lines", "-n", min=1, max=50000, help="The last N lines.", show_default="200")
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a .tar.gz without secrets, for whoever helps you.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show the Slurm, munge, sssd and hook logs of the hosts, merged by time.

    Example: labslurm logs gpu2 --since 2h
    Example: labslurm logs --job 1234
    """
    from labslurm.cli import json_models
    from labslurm.engine.reach import reach
    from labslurm.workflows import bundle as bundling
    from labslurm.workflows.doctor import diagnose
    from labslurm.workflows.logs import Selection, parse_job, parse_since, read_logs

    selection = Selection(
        lines or (BUNDLED_LINES if bundle else SHOWN_LINES),
        0 if since is None else parse_since(since),
        None if job is None else parse_job(job),
    )
    named = host_names(hosts or ())
    if bundle and as_json:
        raise InputError("--bundle and --json do not go together", "Give one of them.")
    if bundle:
        bundling.check_target(bundle)
    with cluster.run("logs") as ctx:
        contact, known = reach(ctx)
        chosen = sorted(contact.find(named) or contact.hosts)
        if bundle:
            members = bundling.gather(ctx, contact, diagnose(ctx, contact, known), chosen, selection)
            bundling.write_archive(bundle, members)
            results.print(f"Wrote {bundle}. It names hosts, addresses, users and jobs, and has no key or password.")
            return
        found = [line for own in read_logs(ctx, contact, chosen, selection).values() for line in own]
    shown = sorted(found, key=lambda line: line.time)[-selection.lines :]
    if as_json:
        print_json([json_models.LogLine.model_validate(line).model_dump() for line in shown])
        return
    width = max((len(line.host) for line in shown), default=0)
    for line in shown:
        print(f"{line.stamp[:23].replace('T', ' ')} {line.host:<{width}} {line.source}: {line.text}")
    if not shown:
        messages.print("No line matches.")
    elif len(shown) == selection.lines and not lines:
        messages.print(f"These are the last {selection.lines} lines; --lines shows more.")
