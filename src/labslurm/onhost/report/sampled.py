"""How busy a run's cards were. It reads only that from a job's summary, in a fraction of `job_summary.parse`'s time."""

from __future__ import annotations

import re
from collections.abc import Container
from urllib.parse import unquote_plus

from ..job_summary import STALE_SECONDS
from ..shard_use import UNTYPED

_RUN = re.compile(r"labslurm\{run=\d+,(\d{1,15})([^\s{}]*)\}")
_CARD = re.compile(r";gpu=[^,;]*,[^,;]*,(\d{1,3}(?:\.\d+)?),\d+,\d+,(\d{1,15}),([^,;]*)")


def use_by_type(comment: str, start: int, elapsed: int, types: Container[str]) -> dict[str, tuple[float, float]]:
    """The share of the run's time that was sampled, and the cards' mean use then."""
    runs = _RUN.findall(comment)
    # A requeued job inherits the summary of its last run.
    if not runs or int(runs[-1][0]) < start:
        return {}
    sums: dict[str, tuple[int, int, float]] = {}
    for percent, seconds, named in _CARD.findall(runs[-1][1]):
        if named not in types:
            named = unquote_plus(named) if unquote_plus(named) in types else UNTYPED
        cards, all_seconds, all_percent = sums.get(named, (0, 0, 0))
        sums[named] = cards + 1, all_seconds + int(seconds), all_percent + float(percent)
    return {
        named: (min(1, (seconds / cards + STALE_SECONDS) / (elapsed or 1)), min(1, percent / cards / 100))
        for named, (cards, seconds, percent) in sums.items()
    }
