"""The monthly report."""

from labslurm.engine.feature import Feature


class ReportFeature(Feature):
    name = "report"
