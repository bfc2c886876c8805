"""A report as one HTML page, which loads nothing and runs no script."""

from __future__ import annotations

import calendar
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..lab.words import counted, listed, span
from .charts import Series, bar, by_day, legend, text, time_strip
from .headlines import amount, headlines, month_name, title
from .model import ANY_TYPE, FULL_PERCENT, SHORT_PERCENT, WAIT_RANGES, GpuType, Node, Report, Use

_COLOURS = 8
_WIDE, _NARROW, _LOW = (960, 220), (440, 130), (440, 80)
_UNKNOWN = amount(None)
_USE_KEYS = (("Used", "used"), ("Held, not used", "unused"), ("Held, load not known", "unsampled"))
_USE_COLUMNS = ("Held", "Used", "Busy", "Jobs", "Usual wait", "Long wait")
_WAIT_LABELS = (*(f"Under {span(it)}" for it in WAIT_RANGES), "Longer")


def page(report: Report) -> str:
    if report.is_blank:
        body = [_section("summary", "No job is on record for this month", _gap(report, *report.gaps))]
    else:
        body = [it(report) for it in (_summary, _days, _teams, _loans, _gpu_types, _waits, _people, _nodes, _energy)]
    whose = f"Team {report.for_team} \N{MIDDLE DOT} " if report.for_team else ""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{text(title(report))}</title>
<style>
{Path(__file__).with_name("page.css").read_text("utf-8")}</style>
</head>
<body>
<header><p>{text(whose)}Cluster {text(report.cluster)}</p><h1>{text(month_name(report))}</h1></header>
<main>
{"".join(body)}</main>
<footer>
<p>A GPU-hour is one card held for one hour. An hour at 50% load is half an hour used. A shard counts as its part of
a card, and a MIG instance as a GPU of its own type. {_UNKNOWN} is a figure that is not known.</p>
<p>Days are in the controller's time zone, {text(report.time_zone)}. Made by labslurm from Slurm's records.</p>
</footer>
</body>
</html>
"""


def _section(name: str, heading: str, *parts: str) -> str:
    return f'<section id="{name}"><h2>{heading}</h2>{"".join(parts)}</section>\n'


def _note(words: str) -> str:
    return f'<p class="note">{text(words)}</p>'


def _gap(report: Report, *parts: str) -> str:
    return "".join(f'<p class="gap">{text(report.gaps[it])}</p>' for it in parts if it in report.gaps)


def _table(columns: Sequence[str], rows: Iterable[str]) -> str:
    """A column without a title holds bars."""
    head = "".join(f"<th>{it}</th>" if it else '<td class="bars"></td>' for it in columns)
    body = "".join(f"<tr>{row}</tr>\n" for row in rows)
    return f'<div class="scrolls"><table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>'


def _name(name: str, detail: str | None = None) -> str:
    return f'<th scope="row">{text(name)}{f" <small>{text(detail)}</small>" if detail else ""}</th>'


def _bars(*bars: str) -> str:
    return f'<td class="bars"><div>{"".join(bars)}</div></td>'


def _cells(*values: object) -> str:
    return "".join(f"<td>{text(it)}</td>" for it in values)


def _percent(share: float | None) -> str:
    return _UNKNOWN if share is None else f"{share:.0%}"


def _span(seconds: float | None) -> str:
    """In one unit, which keeps a column narrow."""
    if seconds is None or seconds < 3600:
        return _UNKNOWN if seconds is None else span(seconds)
    return f"{seconds / 3600:.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:.1f} d"


def _team_name(report: Report, team: str | None) -> str:
    return team or ("others" if report.for_team and report.is_private else "no team")


def _days_in(report: Report) -> int:
    return calendar.monthrange(*map(int, report.month.split("-")))[1]


def _summary(report: Report) -> str:
    own = next((it for it in report.teams if it.name and it.name == report.for_team), None)
    use = own or report.total
    figures = [(amount(use.gpu_hours), "GPU-hours held"), (amount(use.gpu_hours_used), "GPU-hours used")]
    if own:
        figures += [(amount(own.gpu_hours_lent), "lent"), (amount(own.gpu_hours_borrowed), "borrowed")]
    figures += [(_span(use.wait_median_seconds), "usual wait"), (_span(use.wait_p90_seconds), "long wait")]
    if not own:
        figures += [(amount(report.gpu_hours_out_of_service), "GPU-hours out of service")]
        figures += [(amount(report.gpu_kwh), "kWh for the cards")]
    tiles = "".join(f"<li><b>{text(value)}</b> {label}</li>" for value, label in figures)
    lines = "".join(f"<li>{text(it)}</li>" for it in headlines(report))
    gaps = _gap(report, "service", "jobs", "used", "teams")
    return f'<ul class="figures">{tiles}</ul>\n' + _section("summary", "In short", f"<ul>{lines}</ul>", gaps)


def _days(report: Report) -> str:
    if not report.total.gpu_hours:
        return ""
    days = report.days
    totals = [sum(day.gpu_hours_by_type.values()) for day in days]
    if report.teams:
        names = sorted(
            (it.name for it in report.teams if it.name and it.gpu_hours), key=lambda it: it != report.for_team
        )
    else:
        names = [it.name for it in report.gpu_types if it.gpu_hours]
    shown = [day.gpu_hours_by_team if report.teams else day.gpu_hours_by_type for day in days]
    series = [
        Series(name, f"c{index}", [hours.get(name, 0) / day.hours for day, hours in zip(days, shown)])
        for index, name in enumerate(names[:_COLOURS])
    ]
    rest = [
        (total - sum(hours.get(it.label, 0) for it in series)) / day.hours
        for day, hours, total in zip(days, shown, totals)
    ]
    if max(rest) > 1e-6:
        series.append(Series("others" if len(names) > _COLOURS else _team_name(report, None), "rest", rest))
    in_service = [sum(it.in_service_by_type.values()) / it.hours if it.in_service_by_type else None for it in days]
    heading = "Cards held, day by day"
    return _section(
        "days",
        heading,
        legend([*((it.label, it.colour) for it in series), ("in service", "limit")]),
        by_day(heading, _days_in(report), series, _WIDE, Series("in service", "limit", in_service)),
    )


def _use_cells(use: Use, most: float) -> str:
    used, sampled = use.gpu_hours_used or 0, use.gpu_hours_sampled or 0
    parts = (("used", used), ("unused", sampled - used), ("unsampled", use.gpu_hours - sampled))
    return _bars(bar(parts, most)) + _cells(
        *(amount(use.gpu_hours), amount(use.gpu_hours_used), _percent(use.busy), f"{use.jobs:,}"),
        *(_span(use.wait_median_seconds), _span(use.wait_p90_seconds)),
    )


def _teams(report: Report) -> str:
    if not report.teams:
        return ""
    most = max(it.gpu_hours for it in report.teams)
    rows = (_name(_team_name(report, it.name)) + _use_cells(it, most) for it in report.teams)
    return _section("teams", "GPU-hours by team", legend(_USE_KEYS), _table(("Team", "", *_USE_COLUMNS), rows))


def _people(report: Report) -> str:
    if not report.people:
        return ""
    most = max(it.gpu_hours for it in report.people)
    rows = (
        _name(it.name, None if report.for_team else it.team) + _use_cells(it, most) + _cells(amount(it.cpu_hours))
        for it in report.people
    )
    table = _table(("Person", "", *_USE_COLUMNS, "CPU-hours"), rows)
    return _section("people", "GPU-hours by person", legend(_USE_KEYS), table)


def _loans(report: Report) -> str:
    if not any(it.gpu_hours_owned != 0 or it.gpu_hours_borrowed for it in report.teams):
        return ""
    most = max(max(it.gpu_hours_lent, it.gpu_hours_borrowed) for it in report.teams)
    rows = (
        _name(_team_name(report, it.name))
        + _bars(bar([("borrowed", it.gpu_hours_borrowed)], most, True), bar([("lent", it.gpu_hours_lent)], most))
        + _cells(*map(amount, (it.gpu_hours_borrowed, it.gpu_hours_lent, it.gpu_hours_owned)), f"{it.preemptions:,}")
        for it in report.teams
    )
    borrowers: dict[str, list[str]] = {}
    unnamed = "Others" if report.for_team and report.is_private else "Former owners"
    for it in report.loans:
        loan = f"{amount(it.gpu_hours)} to {_team_name(report, it.borrower)}"
        borrowers.setdefault(it.lender or unnamed, []).append(loan)
    return _section(
        "loans",
        "GPU-hours lent and borrowed",
        legend((("Borrowed", "borrowed"), ("Lent", "lent"))),
        _table(("Team", "", "Borrowed", "Lent", "Owned", "Jobs preempted"), rows),
        _note(" ".join(f"{lender} lent {listed(loans, 8)}." for lender, loans in borrowers.items())),
    )


def _gpu_types(report: Report) -> str:
    if not (types := [it for it in report.gpu_types if it.name != ANY_TYPE]):
        return ""
    rule = (
        f"A type is short if, in at least {SHORT_PERCENT}% of the hours, jobs waited for it while {FULL_PERCENT}% or "
        "more of its cards were held. A job that waits beside free cards waits for a limit, for memory or for a node "
        "that it may use."
    )
    plots = "".join(_gpu_type(report, it) for it in types)
    return _section("types", "Which type of card is short", f'<div class="plots">{plots}</div>', _note(rule))


def _gpu_type(report: Report, it: GpuType) -> str:
    verdict = {True: ("short", "Short"), False: ("enough", "Not short"), None: ("unknown", "Not known")}[it.is_short]
    days, count = report.days, _days_in(report)
    held = Series("cards held", "used", [day.gpu_hours_by_type.get(it.name, 0) / day.hours for day in days])
    limit = [day.in_service_by_type.get(it.name, 0) / day.hours if day.in_service_by_type else None for day in days]
    waiting = Series("jobs waiting", "borrowed", [day.waiting_by_type.get(it.name, 0) for day in days])
    facts = {
        "Held": _percent(it.gpu_hours / it.gpu_hours_in_service if it.gpu_hours_in_service else None),
        "Busy when held": _percent(it.busy),
        "Hours with a queue": _percent(None if it.queued_percent is None else it.queued_percent / 100),
        "With a queue, and full": _percent(None if it.short_percent is None else it.short_percent / 100),
    }
    return (
        f'<figure><figcaption>{text(it.name)} <span class="tag {verdict[0]}">{verdict[1]}</span></figcaption>'
        f"<dl>{''.join(f'<div><dd>{value}</dd><dt>{name}</dt></div>' for name, value in facts.items())}</dl>"
        + legend((("Cards held", "used"), ("In service", "limit"), ("Jobs waiting", "borrowed")))
        + by_day(f"{it.name} cards held, by day", count, [held], _NARROW, Series("in service", "limit", limit))
        + by_day(f"Jobs waiting for {it.name}, by day", count, [waiting], _LOW)
        + "</figure>"
    )


def _waits(report: Report) -> str:
    rows = [
        _name("any type" if it.name == ANY_TYPE else it.name)
        + _bars(bar(((f"w{index}", count) for index, count in enumerate(it.waits)), sum(it.waits)))
        + _cells(f"{sum(it.waits):,}", _span(it.wait_median_seconds), _span(it.wait_p90_seconds))
        + _cells(f"{it.cancelled_waiting:,}", f"{it.still_waiting:,}")
        for it in report.gpu_types
        if any(it.waits) or it.cancelled_waiting or it.still_waiting
    ]
    if not rows:
        return ""
    return _section(
        "waits",
        "Waiting times",
        legend((label, f"w{index}") for index, label in enumerate(_WAIT_LABELS)),
        _table(("Card", "", "Starts", "Usual wait", "Long wait", "Gave up", "Still waiting"), rows),
        _note(
            "Half of the jobs started within the usual wait, and nine in ten within the long one. "
            "Time for which a job was on hold, or waited for another job, does not count."
        ),
    )


def _reasons(node: Node) -> str:
    seconds: Counter[str] = Counter()
    for it in node.outages:
        seconds[it.reason[:80] or "no reason given"] += it.end - it.start
    return listed((reason for reason, _ in seconds.most_common()), 3)


def _nodes(report: Report) -> str:
    out = sorted((it for it in report.nodes if it.outages), key=lambda it: -(it.hours_out_of_service or 0))
    if not out:
        is_known = report.gpu_hours_out_of_service is not None
        said = _note(f"None of {counted(len(report.nodes), 'node')} was.") if is_known else _gap(report, "service")
        return _section("service", "Out of service", said)
    rows = (
        _name(node.name, node.team)
        + _bars(time_strip(((it.start, it.end, it.reason) for it in node.outages), report.start, report.end))
        + _cells(_span(3600 * (node.hours_out_of_service or 0)), amount(node.gpu_hours_out_of_service))
        + f'<td class="words">{text(_reasons(node))}</td>'
        for node in out
    )
    table = _table(("Node", "", "Time", "GPU-hours", "Why"), rows)
    meaning = "Each line is the month. A node counts while it is down, or drained and empty, and not while it sleeps."
    return _section("service", "Out of service", table, _note(meaning))


def _energy(report: Report) -> str:
    if report.gpu_kwh is None:
        return _section("energy", "Energy", _gap(report, "energy"))
    nodes = sorted((it for it in report.nodes if it.gpu_kwh is not None), key=lambda it: -(it.gpu_kwh or 0))
    most = max((it.gpu_kwh or 0 for it in nodes), default=0)
    rows = (
        _name(it.name, it.team)
        + _bars(bar([("lent", it.gpu_kwh or 0)], most))
        + _cells(amount(it.gpu_kwh), amount(it.gpu_hours), amount(it.hours_metered))
        for it in nodes
    )
    series = Series("kWh", "lent", [day.gpu_kwh for day in report.days])
    return _section(
        "energy",
        "Energy",
        legend([("kWh each day", "lent")]),
        by_day("kWh, day by day", _days_in(report), [series], (_WIDE[0], 130)),
        _table(("Node", "", "kWh", "GPU-hours held", "Hours metered"), rows),
        _note("This is what the cards drew, idle ones too. The rest of each server and its cooling come on top."),
        _gap(report, "energy"),
    )
