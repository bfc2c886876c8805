"""The keys of labslurm.yml that decide where jobs go and what they get. Each is a default of new clusters."""

from pydantic import Field

from labslurm.config.section import Section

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
