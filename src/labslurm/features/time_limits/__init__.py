"""Slurm plans as far ahead as a job may run."""

from collections.abc import Iterator

from labslurm.cluster.model import Cluster
from labslurm.config import times
from labslurm.config.model import Config
from labslurm.engine.feature import Feature
from labslurm.render.settings import Section

_SLURMS_MINUTES, _MOST_MINUTES = 24 * 60, 30 * 24 * 60


class TimeLimitsFeature(Feature):
    name = "time_limits"

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        """Beyond its window, backfill gives a waiting job no start time, and lets others take its place."""
        minutes = times.seconds(config.scheduling.max_time or "INFINITE") / 60
        if _SLURMS_MINUTES < minutes < float("inf"):
            yield Section("Time limits", {"SchedulerParameters": f"bf_window={int(min(minutes, _MOST_MINUTES))}"})
