"""`labslurm report`."""

import csv
import io
import json
import os
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.cli.usage import csv_cell
from labslurm.config.redaction import data_without_secrets
from labslurm.errors import InputError
from labslurm.facts.text import printable

if TYPE_CHECKING:
    from labslurm.onhost.report.model import Report

MonthOption = Annotated[
    str | None, typer.Option("--month", metavar="YYYY-MM", help="The month.", show_default="this one, so far")
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Write to this file.", show_default="report-YYYY-MM.html")
]
CSV_KINDS = {"teams": "team", "people": "person", "gpu_types": "gpu_type", "nodes": "node"}
CSV_COLUMNS = (
    *("month", "kind", "name", "team", "jobs", "cpu_hours", "gpu_hours", "gpu_hours_used", "gpu_hours_sampled"),
    *("gpu_hours_lent", "gpu_hours_borrowed", "gpu_hours_owned", "preemptions", "wait_median_seconds"),
    *("wait_p90_seconds", "cancelled_waiting", "still_waiting", "queued_percent", "short_percent", "is_short"),
    *("gpu_hours_in_service", "gpu_hours_out_of_service", "hours_out_of_service", "gpu_kwh", "hours_metered"),
)


def report(
    cluster: ClusterFlags,
    month: MonthOption = None,
    out: OutOption = None,
    team: Annotated[str | None, typer.Option(metavar="NAME", help="Make the copy that this team's lead gets.")] = None,
    as_json: JsonOption = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the result as CSV.")] = False,
    mail: Annotated[bool, typer.Option("--mail", help="Mail it now to all who get it monthly.")] = False,
) -> None:
    """Write a month's report as a web page: use, loans, waits, outages, energy, and which card is short.

    Example: labslurm report --month 2026-01 --out january.html
    """
    from labslurm.atomic import replacing
    from labslurm.features.report.controller import fetch, mail_now
    from labslurm.onhost.report.headlines import headlines, title
    from labslurm.onhost.report.page import page

    if as_json and as_csv:
        raise InputError("--json and --csv do not go together", "Pass one of them.")
    if mail and (out or team or as_json or as_csv):
        raise InputError("--mail does not go with --out, --team, --json or --csv", "Pass only --month with it.")
    month = parse_month(month, date.today())
    if not (out or as_json or as_csv or mail):
        out = Path("-".join(filter(None, ("report", team, f"{month}.html"))))
    if out:
        _check_target(out)
    with cluster.run("report") as ctx:
        if mail:
            results.print("\n".join(map(printable, mail_now(ctx, month))))
            return
        made = fetch(ctx, month, team)
        text = json.dumps(_data(made), indent=2) + "\n" if as_json else to_csv(_data(made)) if as_csv else page(made)
    if not out:
        print(text, end="")
        return
    with replacing(out.resolve()) as file:
        file.write(text.encode())
    results.print(printable(title(made)), style="bold")
    for line in (*headlines(made), *made.gaps.values()):
        results.print(f"  {printable(line)}")
    results.print(f"Wrote {out}")


def parse_month(text: str | None, today: date) -> str:
    from labslurm.onhost.report.month import PATTERN

    current = f"{today:%Y-%m}"
    if text is not None and not PATTERN.fullmatch(text):
        raise InputError(f"--month {text}: not a month", f"Write it like {current}.")
    if text and text > current:
        raise InputError(f"--month {text} has not begun", f"Name {current} or an earlier one.")
    return text or current


def _check_target(out: Path) -> None:
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a plain file", "Name a file with --out, such as report.html.")
    if not (out.resolve().parent.is_dir() and os.access(out.resolve().parent, os.W_OK)):
        raise InputError(f"{out}: its folder is missing, or closed to you", "Name another place with --out.")


def _data(made: "Report") -> Any:
    from labslurm.cli import json_models

    return data_without_secrets(json_models.Report.model_validate(made).model_dump())


def to_csv(data: Mapping[str, Any]) -> str:
    """One table, so that months can be joined. A cell is empty where a figure is not known or does not apply."""
    rows = [{**data, **data["total"], "kind": "total", "name": data["cluster"]}]
    rows += [{**row, "month": data["month"], "kind": kind} for key, kind in CSV_KINDS.items() for row in data[key]]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(CSV_COLUMNS)
    for cells in ([row.get(column) for column in CSV_COLUMNS] for row in rows):
        writer.writerow(csv_cell(printable(it)) if isinstance(it, str) else it for it in cells)
    return text.getvalue()
