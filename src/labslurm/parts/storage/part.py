"""How it joins a run."""

from labslurm.operations.part import Part


class StoragePart(Part):
    name = "storage"
