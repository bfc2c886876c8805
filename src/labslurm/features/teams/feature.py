"""Teams that own nodes and lend them."""

from labslurm.engine.feature import Feature


class TeamsFeature(Feature):
    name = "teams"
