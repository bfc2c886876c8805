"""What the cards drew, from the cluster's Prometheus."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import urlencode

from .. import monitoring_client
from .month import HOUR, Month

_STEP = 60
# A sampler that has stopped leaves its last reading behind.
_WATTS = "sum by (host) (labslurm_gpu_power_watts and on (host) (time() - labslurm_sampler_timestamp_seconds < 120))"


@dataclass
class Energy:
    kwh_by_node: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    hours_by_node: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # with readings
    kwh_by_day: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    failure: str = ""


def read_energy(month: Month) -> Energy:
    """Day by day, which also keeps each query small."""
    energy = Energy()
    try:
        for date, hours in month.days():
            start, end = month.span(hours)
            if watt_steps := _over_time("sum", start, end):
                for node, steps in _over_time("count", start, end).items():
                    kwh = watt_steps.get(node, 0) * _STEP / HOUR / 1000
                    energy.kwh_by_node[node] += kwh
                    energy.kwh_by_day[date] += kwh
                    energy.hours_by_node[node] += steps * _STEP / HOUR
    except (monitoring_client.Silent, OSError, ValueError, KeyError) as error:
        return Energy(failure=str(error))
    return energy


def _over_time(function: str, start: int, end: int) -> dict[str, float]:
    """Prometheus 2 counts both ends of a range and Prometheus 3 only one, so neither end may fall on a step."""
    query = f"{function}_over_time(({_WATTS})[{end - start}s:{_STEP}s])"
    found = monitoring_client.prometheus(f"query?{urlencode({'query': query, 'time': end - 0.5})}")["result"]
    values = {it["metric"]["host"]: float(it["value"][1]) for it in found}
    return {node: value for node, value in values.items() if math.isfinite(value)}
