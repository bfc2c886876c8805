"""The section `report` of labslurm.yml."""

from labslurm.config.section import Section


class Report(Section):
    pass
