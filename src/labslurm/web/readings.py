"""What each job's cards are doing now."""

from dataclasses import dataclass

from labslurm.onhost.job_summary import UNUSED_PERCENT
from labslurm.web.prometheus import Prometheus, Series

# A sampler that has died leaves its last figures behind.
_FRESH = "and on(host) (time() - labslurm_sampler_timestamp_seconds < 120)"


@dataclass(frozen=True)
class Reading:
    percent: float
    is_quiet: bool  # it has done nothing for the whole time that was asked about


Readings = dict[tuple[str, str], list[Reading]]  # by node and job number


def read(prometheus: Prometheus, quiet_seconds: int) -> Readings:
    def by_card(query: str) -> dict[tuple[str, str], float]:
        return {_card(it): it.points[0][1] for it in prometheus.now(query) if it.points}

    used, peak = "labslurm_gpu_utilization_ratio", f"max_over_time(labslurm_gpu_utilization_ratio[{quiet_seconds}s])"
    ratios, peaks = by_card(f"{used} {_FRESH}"), by_card(peak)
    readings: Readings = {}
    for held in sorted(prometheus.now("labslurm_gpu_job"), key=_card):
        if (card := _card(held)) in ratios:
            is_quiet = 100 * peaks.get(card, 1) < UNUSED_PERCENT
            reading = Reading(100 * ratios[card], is_quiet)
            readings.setdefault((card[0], held.labels.get("job_id", "")), []).append(reading)
    return readings


def _card(series: Series) -> tuple[str, str]:
    return series.labels.get("host", ""), series.labels.get("uuid", "")
