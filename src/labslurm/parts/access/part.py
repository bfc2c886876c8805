"""How it joins a run."""

from labslurm.operations.part import Part


class AccessPart(Part):
    name = "access"
