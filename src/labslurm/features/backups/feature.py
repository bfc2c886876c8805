"""A backup every night."""

from labslurm.engine.feature import Feature


class BackupsFeature(Feature):
    name = "backups"
