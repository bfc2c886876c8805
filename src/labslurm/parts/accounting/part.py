"""How it joins a run."""

from labslurm.operations.part import Part


class AccountingPart(Part):
    name = "accounting"
