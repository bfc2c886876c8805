"""How it joins a run."""

from labslurm.operations.part import Part


class PowerPart(Part):
    name = "power"
