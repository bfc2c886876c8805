"""The keys of labslurm.yml that say what a login on a node may do."""

from typing import Self

from pydantic import Field, model_validator

from labslurm.config.identity import GroupNames
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError


class NodeAccess(Section):
    gpus_need_job: bool = Field(default=True, description="A login outside a job cannot open Slurm's cards.")
    ssh_needs_job: bool = Field(default=False, description="Users may SSH to a node only while they have a job there.")
    admin_groups: GroupNames = Field(default=(), description="Groups that need no job, besides sudo.")

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.admin_groups and not (self.gpus_need_job or self.ssh_needs_job):
            raise EntryError("admin_groups", "has no effect, as gpus_need_job and ssh_needs_job are both false")
        return self
