"""The keys of labslurm.yml that decide where jobs go and what they get."""

from typing import Self

from pydantic import Field, model_validator

from labslurm.config import times, values
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError

_NEW = " Left out, it is true on a cluster that labslurm made with it."


class Scheduling(Section):
    reserve_for_gpus: bool = Field(default=False, description=f"Keep cores for each GPU from other jobs.{_NEW}")
    reserve_for_controller: bool = Field(
        default=False, description=f"Keep cores and memory for the daemons of a controller that computes.{_NEW}"
    )
    gpu_affinity: bool = Field(default=False, description=f"Prefer the cores of a GPU's own socket.{_NEW}")
    small_nodes_first: bool = Field(
        default=False, description=f"Fill CPU nodes before GPU nodes, and small GPUs before large ones.{_NEW}"
    )
    share_partitions: bool = Field(
        default=False, description=f"Give each kind of node a partition, so that a job gets its share there.{_NEW}"
    )
    reservations: bool = Field(default=False, description=f"Make the cluster ready for `labslurm reserve`.{_NEW}")
    default_time: values.TimeLimit | None = Field(
        default=None, description="The limit of a job that names none, in each partition without its own."
    )
    max_time: values.TimeLimit | None = Field(
        default=None, description="The longest that a job may run, in each partition without its own."
    )

    @model_validator(mode="after")
    def _times_make_sense(self) -> Self:
        for key, limit in (("default_time", self.default_time), ("max_time", self.max_time)):
            if limit and times.is_ambiguous(limit):
                raise EntryError(key, f"is {limit}, which to Slurm is minutes and seconds; write it as 90m, 8h or 2d")
            if limit and times.seconds(limit) < 60:
                raise EntryError(key, "must be a minute or more, or INFINITE")
        if self.default_time and self.max_time and times.seconds(self.default_time) > times.seconds(self.max_time):
            raise EntryError("default_time", f"is longer than max_time, {self.max_time}")
        return self
