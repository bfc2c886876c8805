"""The `backups` section of labslurm.yml."""

from pydantic import Field

from labslurm.config.section import Section


class Backups(Section):
    nightly: bool = Field(default=True, description="Whether the controller backs itself up every night.")
