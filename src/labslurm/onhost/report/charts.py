"""Plots as inline SVG, and bars as plain HTML. A colour is the name of a class in page.css."""

from __future__ import annotations

import html
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .headlines import amount

_LEFT, _TOP, _BOTTOM = 40, 8, 20


class Series(NamedTuple):
    label: str
    colour: str
    values: Sequence[float | None]  # by day, from the first


def text(value: object) -> str:
    """Anybody's text, as it may stand in an element or a quoted attribute."""
    return html.escape("".join(letter if letter.isprintable() else " " for letter in str(value)))


def legend(keys: Iterable[tuple[str, str]]) -> str:
    items = "".join(f'<span><i class="{colour}"></i>{text(label)}</span>' for label, colour in keys)
    return f'<p class="legend">{items}</p>'


def bar(parts: Iterable[tuple[str, float]], most: float, leftwards: bool = False) -> str:
    """Colours and amounts, end to end."""
    spans = (f'<i class="{colour}" style="width:{100 * it / most:.2f}%"></i>' for colour, it in parts if it > 0 < most)
    return f'<span class="bar{" leftwards" * leftwards}">{"".join(spans)}</span>'


def time_strip(spans: Iterable[tuple[int, int, str]], start: int, end: int) -> str:
    """Marks, each with its start, end and label, on a line that stands for the time from `start` to `end`."""
    whole = max(1, end - start) / 100
    places = ((f"left:{(a - start) / whole:.2f}%;width:{(b - a) / whole:.2f}%", label) for a, b, label in spans)
    marks = (f'<i class="out" title="{text(label)}" style="{place}"></i>' for place, label in places)
    return f'<span class="strip">{"".join(marks)}</span>'


def by_day(label: str, days: int, stacked: Sequence[Series], size: tuple[int, int], limit: Series | None = None) -> str:
    """A column for each day, and `limit` as a line of steps. A day that is not known has neither."""
    width, height = size
    columns = list(zip(*(it.values for it in stacked)))
    limits = list(limit.values) if limit else []
    top = _round_up(max([0, *(sum(filter(None, column)) for column in columns), *filter(None, limits)]))
    step, scale, base = (width - _LEFT) / days, (height - _TOP - _BOTTOM) / top, height - _BOTTOM
    parts = []
    for level in (0, top / 2, top):
        y = base - level * scale
        parts.append(f'<path class="grid" d="M{_LEFT} {y:.1f}H{width}"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{level:,g}</text>')
    for day in range(0, days, 1 if step > 20 else 7):
        parts.append(
            f'<text x="{_LEFT + (day + 0.5) * step:.1f}" y="{height - 4}" text-anchor="middle">{day + 1}</text>'
        )
    for day, column in enumerate(columns):
        y, place = base, f'x="{_LEFT + (day + 0.12) * step:.1f}" width="{0.76 * step:.1f}"'
        for series, value in zip(stacked, column):
            if value and value > 0:
                y -= value * scale
                tip = f"<title>Day {day + 1}, {text(series.label)}: {text(amount(value))}</title>"
                parts.append(
                    f'<rect class="{series.colour}" {place} y="{y:.1f}" height="{value * scale:.1f}">{tip}</rect>'
                )
    steps = (
        f"{'M' if before is None else 'L'}{_LEFT + day * step:.1f} {base - it * scale:.1f}h{step:.1f}"
        for day, (before, it) in enumerate(zip([None, *limits], limits))
        if it is not None
    )
    parts.append(f'<path class="limit" d="{"".join(steps)}"/>')
    return f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{text(label)}">{"".join(parts)}</svg>'


def _round_up(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(most)) if most > 1e-6 else 1
    return next((power * it for it in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8) if power * it >= most * 0.9999), 10 * power)
