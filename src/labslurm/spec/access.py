"""The keys of labslurm.yml that say what a login on a node may do."""

from typing import Self

from pydantic import Field, model_validator

from labslurm.spec.identity import GroupNames
from labslurm.spec.section import Section
from labslurm.spec.slurm_settings import EntryError


class NodeAccess(Section):
    ssh_needs_job: bool = Field(default=False, description="Users may SSH to a node only while they have a job there.")
    admin_groups: GroupNames = Field(default=(), description="Groups that need no job, besides sudo.")

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.admin_groups and not self.ssh_needs_job:
            raise EntryError("admin_groups", "goes only with `ssh_needs_job: true`")
        return self
