"""How it joins a run."""

from labslurm.operations.part import Part


class SmtPart(Part):
    name = "smt"
