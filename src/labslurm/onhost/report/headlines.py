"""A report in a few sentences, for the top of its page and for the mail."""

from __future__ import annotations

import calendar
from collections.abc import Iterator

from ..lab.words import counted, listed, span
from .model import SHORT_PERCENT, GpuType, Report, Team, Use


def amount(value: float | None) -> str:
    if value is None:
        return "\N{EN DASH}"
    if 0 < value < 0.005:
        return "<0.01"
    return f"{value:,.0f}" if value >= 100 or not value else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def month_name(report: Report) -> str:
    year, month = report.month.split("-")
    return f"{calendar.month_name[int(month)]} {year}{', so far' if report.until < report.end else ''}"


def title(report: Report) -> str:
    whose = f"Team {report.for_team} on {report.cluster}" if report.for_team else f"Cluster {report.cluster}"
    return f"{whose}: {month_name(report)}"


def headlines(report: Report) -> list[str]:
    if report.is_blank:
        return [_of_use(report)]
    own = [line for team in report.teams if team.name and team.name == report.for_team for line in _of_team(team)]
    return [*own, _of_use(report), *_of_shortage(report), *_of_loans(report), *_of_service(report)]


def _how_busy(use: Use) -> str:
    return "" if use.busy is None else f" Their cards were busy {use.busy:.0%} of the time."


def _of_team(team: Team) -> Iterator[str]:
    held = f"{counted(team.jobs, 'job')} of {team.name} held {amount(team.gpu_hours)} GPU-hours.{_how_busy(team)}"
    yield held if team.jobs else f"{team.name} ran no job."
    lent = f"lent {amount(team.gpu_hours_lent)} GPU-hours and " if team.gpu_hours_owned != 0 else ""
    yield f"It {lent}borrowed {amount(team.gpu_hours_borrowed)}{'' if lent else ' GPU-hours'}."


def _of_use(report: Report) -> str:
    total, in_service = report.total, report.gpu_hours_in_service
    if not total.jobs:
        return "No job is on record for this month."
    jobs = f"{total.jobs:,} job{'s' * (total.jobs != 1)}"
    if not total.gpu_hours:
        return f"In all, {jobs} held {amount(total.cpu_hours)} CPU-hours, and no GPU."
    share = f", {total.gpu_hours / in_service:.0%} of what was in service" if in_service else ""
    return f"In all, {jobs} held {amount(total.gpu_hours)} GPU-hours{share}.{_how_busy(total)}"


def _of_shortage(report: Report) -> Iterator[str]:
    short = [it for it in report.gpu_types if it.is_short]
    yield from map(_of_short_type, short)
    if not short and any(it.is_short is not None for it in report.gpu_types):
        yield "No type of card was short."
    for it in report.gpu_types:
        if (beside_free := (it.queued_percent or 0) - (it.short_percent or 0)) >= SHORT_PERCENT:
            yield (
                f"In {beside_free:.0f}% of the hours, jobs waited for {it.name} although some were free: "
                "for a limit, for memory or for a node that they may use."
            )


def _of_short_type(it: GpuType) -> str:
    text = f"{it.name} is short: it was full, with jobs waiting, in {it.short_percent:.0f}% of the hours."
    if it.wait_p90_seconds:
        text += f" One job in ten waited {span(it.wait_p90_seconds)} or more."
    if it.busy is not None and it.busy < 0.5:
        text += f" But the cards that were held were busy only {it.busy:.0%} of the time."
    return text


def _of_loans(report: Report) -> Iterator[str]:
    lenders = sorted((it for it in report.teams if it.gpu_hours_lent), key=lambda it: -it.gpu_hours_lent)
    if lenders and not report.for_team:
        lent = amount(sum(it.gpu_hours_lent for it in lenders))
        yield f"{lent} GPU-hours were lent, by {listed(f'{it.name} ({amount(it.gpu_hours_lent)})' for it in lenders)}."


def _of_service(report: Report) -> Iterator[str]:
    if lost := report.gpu_hours_out_of_service:
        worst = max(report.nodes, key=lambda it: it.gpu_hours_out_of_service or 0, default=None)
        most = f", most of them on {worst.name}" if worst and (worst.gpu_hours_out_of_service or 0) > lost / 2 else ""
        yield f"{amount(lost)} GPU-hours were out of service{most}."
