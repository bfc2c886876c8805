"""How it joins a run."""

from labslurm.operations.part import Part


class HealthPart(Part):
    name = "health"
