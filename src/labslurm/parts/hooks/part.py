"""How it joins a run."""

from labslurm.operations.part import Part


class HooksPart(Part):
    name = "hooks"
