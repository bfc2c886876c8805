"""How it joins a run."""

from labslurm.operations.part import Part


class DirectoryPart(Part):
    name = "directory"
