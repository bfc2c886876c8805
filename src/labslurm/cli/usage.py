"""`labslurm usage`."""

import csv
import sys
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Annotated, Any

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.errors import InputError

Row = Mapping[str, Any]
BAR_WIDTH = 24
NUMBERS = {"jobs": "Jobs", "cpu_hours": "CPU-hours", "gpu_hours": "GPU-hours"}
SAMPLED = ("gpu_hours_used", "gpu_hours_sampled")


def usage(
    cluster: ClusterFlags,
    by: Annotated[str, typer.Option(help="Group by any of user, gpu, day, week, month and year: month,user.")] = "user",
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The first day.", show_default="30 days")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day.", show_default="today")] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
) -> None:
    """Show GPU-hours, held and used, and CPU-hours by user, GPU type and period.

    Example: labslurm usage --by month,user --since 2025-01-01
    """
    from labslurm.cli import json_models
    from labslurm.features.accounting.history import read_allocations
    from labslurm.features.accounting.usage import add_up, parse_days, parse_groupings

    if as_json and as_csv:
        raise InputError("--json and --csv do not go together", "Pass one of them.")
    groupings, (first, last) = parse_groupings(by), parse_days(since, until, date.today())
    with cluster.run("usage") as ctx:
        totals = add_up(read_allocations(ctx, first, last), first, last, groupings)
    rows = [
        dict(zip(groupings, labels, strict=True))
        | {"jobs": len(total.jobs), "cpu_hours": round(total.cpu_hours, 4), "gpu_hours": round(total.gpu_hours, 4)}
        | {key: round(getattr(total, key), 4) if total.gpu_hours_sampled else None for key in SAMPLED}
        for labels, total in totals.items()
    ]
    if as_json:
        json_models.Usage.print({"since": str(first), "until": str(last), "rows": rows})
    elif as_csv:
        print_csv(groupings, rows)
    elif rows:
        print_table(groupings, rows, f"{first} to {last}")
    else:
        results.print(f"No job ran from {first} to {last}.")


def csv_cell(value: object) -> object:
    """A spreadsheet would run some text as a formula."""
    return f"'{value}" if str(value).lstrip().startswith(("=", "+", "-", "@")) else value


def print_csv(groupings: Sequence[str], rows: Sequence[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    columns = [*groupings, *NUMBERS, *(SAMPLED if _sampled(rows) else ())]
    writer.writerow(columns)
    writer.writerows([csv_cell(row[key]) for key in columns] for row in rows)


def print_table(groupings: Sequence[str], rows: Sequence[Row], period: str) -> None:
    from rich.table import Table

    gpu_hours, cpu_hours = (sum(row[key] for row in rows) for key in ("gpu_hours", "cpu_hours"))
    measure = "gpu_hours" if gpu_hours else "cpu_hours"
    most = max(row[measure] for row in rows) or 1
    block = "#" if results.options.ascii_only else "█"
    table = Table(box=None, pad_edge=False)
    for grouping in groupings:
        table.add_column("GPU" if grouping == "gpu" else grouping.title(), overflow="fold")
    sampled = _sampled(rows)
    for title in (*NUMBERS.values(), *(("Used", "Busy") if sampled else ())):
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("" if gpu_hours else "(CPU-hours)", style="cyan", overflow="crop")
    for row in rows:
        numbers = [str(row["jobs"]), f"{row['cpu_hours']:.2f}", f"{row['gpu_hours']:.2f}"]
        if sampled:
            used, of = (row[key] for key in SAMPLED)
            numbers += [f"{used:.2f}", f"{used / of:.0%}"] if of else ["-", "-"]
        table.add_row(*(row[by] for by in groupings), *numbers, block * round(BAR_WIDTH * row[measure] / most))
    results.print(table)
    results.print(f"\n{period}: {gpu_hours:.2f} GPU-hours and {cpu_hours:.2f} CPU-hours in all")
    if sampled:
        used, of = (sum(row[key] for row in sampled) for key in SAMPLED)
        results.print(f"Of the {of:.2f} GPU-hours that were sampled, {used:.2f} were used ({used / of:.0%})")


def _sampled(rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.get("gpu_hours_sampled")]
