"""Disk quotas."""

from labslurm.engine.feature import Feature


class QuotasFeature(Feature):
    name = "quotas"
