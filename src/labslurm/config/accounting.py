"""The keys of labslurm.yml for accounting."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from labslurm.config import values
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError

# With one of these in slurm.settings, the lab has made its own choice of database.
OWN_DATABASE_KEYS = ("accountingstoragetype", "accountingstoragehost")


class Accounting(Section):
    enabled: bool = Field(
        default=False, description="Record every job, and order the queue by fair share. True on a new cluster."
    )
    enforce: bool = Field(
        default=True,
        description="Apply the database's limits, and refuse a user whom it cannot hold. False where accounting is"
        " on only because the cluster is new.",
    )
    sampling: bool = Field(
        default=False, description="Measure each job's memory and CPU, for sacct and sstat. True on a new cluster."
    )
    max_gpus_per_user: int | None = Field(
        default=None, ge=1, le=100000, description="How many GPUs one user's jobs may hold at once."
    )
    gpu_weights: dict[values.AnyGpuType, Annotated[float, Field(ge=0.01, le=1000)]] = Field(
        default={}, description="What a card of each type counts for in fair share. One that is left out counts 1."
    )

    @model_validator(mode="before")
    @classmethod
    def _limit_needs_database(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("enabled") is None:
            needs_it = given.get("max_gpus_per_user") is not None or given.get("gpu_weights")
            return {**given, "enabled": True} if needs_it else given
        return given

    @model_validator(mode="after")
    def _no_limit_by_halves(self) -> Self:
        if self.enabled and self.max_gpus_per_user and not self.enforce:
            raise EntryError("max_gpus_per_user", "would do nothing beside `enforce: false`")
        return self
