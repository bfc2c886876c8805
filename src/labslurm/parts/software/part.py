"""How it joins a run."""

from labslurm.operations.part import Part


class SoftwarePart(Part):
    name = "software"
