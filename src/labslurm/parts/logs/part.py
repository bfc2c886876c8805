"""How it joins a run."""

from labslurm.operations.part import Part


class LogsPart(Part):
    name = "logs"
