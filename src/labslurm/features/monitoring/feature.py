"""Metrics and alerts."""

from labslurm.engine.feature import Feature


class MonitoringFeature(Feature):
    name = "monitoring"
