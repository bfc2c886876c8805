"""Keys of labslurm.yml."""

from labslurm.spec.section import Section


class IdentityKeys(Section):
    pass
