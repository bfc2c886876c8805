"""The section `login` of labslurm.yml."""

from labslurm.config.section import Section


class Login(Section):
    pass
