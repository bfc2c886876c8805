"""Series as lines in a box of 1000 by 100, which a page stretches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from labslurm.web.prometheus import Prometheus, Series, step_for


@dataclass(frozen=True)
class Chart:
    title: str
    unit: str
    query: str  # with SELECTOR where the page narrows it down
    least_top: float = 0


@dataclass(frozen=True)
class Line:
    label: str
    path: str
    last: float


@dataclass(frozen=True)
class Plot:
    chart: Chart
    start: float
    end: float
    top: float
    lines: list[Line]


def fetch(prometheus: Prometheus, charts: Sequence[Chart], selector: str, start: float, end: float) -> list[Plot]:
    """A chart without data is left out."""
    found = ((it, prometheus.over(it.query.replace("SELECTOR", selector), start, end)) for it in charts)
    return [plot for chart, series in found if (plot := draw(chart, series, start, end)).lines]


def draw(chart: Chart, series: Sequence[Series], start: float, end: float) -> Plot:
    series = sorted((it for it in series if it.points), key=_label)
    top = _round_up(max([chart.least_top, *(value for it in series for _, value in it.points)]))
    step = step_for(start, end)

    def path(points: Sequence[tuple[float, float]]) -> str:
        """A gap in the data is a gap in the line, and h0 makes a dot of a point on its own."""
        parts, before = [], -math.inf
        for time, value in points:
            place = f"{1000 * (time - start) / max(end - start, 1):.1f} {100 - 100 * min(max(value / top, 0), 1):.1f}"
            parts.append(f"L{place}" if time - before < 1.5 * step else f"M{place}h0")
            before = time
        return "".join(parts)

    return Plot(chart, start, end, top, [Line(_label(it), path(it.points), it.points[-1][1]) for it in series])


def _label(series: Series) -> str:
    card = f"card {series.labels['minor']}" if "minor" in series.labels else ""
    return " ".join(filter(None, (series.labels.get("host"), card, series.labels.get("mountpoint"))))


def _round_up(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(most, 1)))
    return next(power * factor for factor in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10) if power * factor >= most or factor == 10)
