"""Mailing last month's report to each team's lead. Written by labslurm.

mail-report           to those who have not had it yet. A timer runs this on each of a month's first days.
mail-report YYYY-MM   that month's, to everyone, now.
mail-report check     makes this month's, and sends nothing.
"""

from __future__ import annotations

import json
import sys
import textwrap
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .. import mail
from .cluster import Cluster
from .headlines import headlines, title
from .make import make
from .model import Report, ReportError, for_team
from .month import PATTERN, month_before
from .page import page

SETTINGS = Path("/etc/labslurm-report.json")
STATE = Path("/var/lib/labslurm-report")
FAILURE = "last-failure"


class Copy(NamedTuple):
    address: str
    team: str | None  # None for the whole report

    def __str__(self) -> str:
        return f"{self.address} ({self.team or 'all teams'})"


def copies(settings: Any) -> list[Copy]:
    return [*(Copy(lead, team) for team, lead in settings["leads"].items()), *(Copy(it, None) for it in settings["to"])]


def body(report: Report) -> str:
    points = (textwrap.fill(it, 76, initial_indent="- ", subsequent_indent="  ") for it in headlines(report))
    notes = (textwrap.fill(it, 76) for part, it in report.gaps.items() if part != "teams")
    closing = "The attached page has the plots and each person's hours. Open it in a browser."
    return "\n\n".join((title(report), "\n".join(points), *notes, closing)) + "\n"


def send(report: Report, wanted: Sequence[Copy]) -> Iterator[tuple[Copy, str]]:
    """Each copy with why it was not sent. One address that is refused does not keep the others from theirs."""
    if (relay := mail.load()) is None:
        raise mail.MailError(f"{mail.SETTINGS} is missing; `labslurm install` writes it again")
    for copy in wanted:
        own = for_team(report, copy.team) if copy.team else report
        name = "-".join(filter(None, ("report", copy.team, report.month)))
        try:
            mail.send(relay, [copy.address], title(own), body(own), {f"{name}.html": page(own)})
        except mail.MailError as error:
            yield copy, str(error)
        else:
            yield copy, ""


def send_those_due(settings: Any, now: float) -> list[str]:
    """Return what failed, which the next run tries again."""
    month = month_before(now)
    log = STATE / f"sent-{month}"
    sent = log.read_text("utf-8").splitlines() if log.exists() else []
    if not (due := [copy for copy in copies(settings) if str(copy) not in sent]):
        return []
    report = make(Cluster(**settings["cluster"]), month)
    if report.is_blank:
        print(f"Nothing is on record for {month}, so no report is sent.")
        return []
    failures = []
    for copy, failure in send(report, due):
        if failure:
            failures.append(f"{copy}: {failure}")
        else:
            with log.open("a", encoding="utf-8") as file:
                file.write(f"{copy}\n")
            print(f"{copy}: sent the report for {month}")
    return failures


def main(arguments: Sequence[str]) -> int:
    try:
        failures = _run(json.loads(SETTINGS.read_bytes()), arguments)
    except (ReportError, mail.MailError) as error:
        failures = [error.args[0]]
    except OSError as error:
        failures = [str(error)]
    print(*failures, sep="\n", end="\n" if failures else "", file=sys.stderr)
    if not arguments and failures:
        (STATE / FAILURE).write_text("\n".join(failures) + "\n", "utf-8")
    elif not arguments:
        (STATE / FAILURE).unlink(missing_ok=True)
    return 1 if failures else 0


def _run(settings: Any, arguments: Sequence[str]) -> list[str]:
    if not arguments:
        return send_those_due(settings, time.time())
    cluster = Cluster(**settings["cluster"])
    if list(arguments) == ["check"]:
        page(make(cluster, time.strftime("%Y-%m")))
        return []
    if len(arguments) > 1 or not PATTERN.fullmatch(arguments[0]):
        return ["usage: mail-report [YYYY-MM | check]"]
    results = list(send(make(cluster, arguments[0]), copies(settings)))
    for copy, failure in results:
        if not failure:
            print(f"{copy}: sent")
    return [f"{copy}: {failure}" for copy, failure in results if failure]
