"""The keys of labslurm.yml for accounting."""

from pydantic import Field, model_validator

from labslurm.spec.section import Section
from labslurm.spec.slurm_settings import EntryError


class Accounting(Section):
    enabled: bool = Field(default=False, description="Record every job, and order the queue by fair share.")
    max_gpus_per_user: int | None = Field(
        default=None, ge=1, le=100000, description="How many GPUs one user's jobs may hold at once."
    )

    @model_validator(mode="before")
    @classmethod
    def _no_limit_by_halves(cls, given: object) -> object:
        if isinstance(given, dict) and given.get("max_gpus_per_user") is not None and given.get("enabled") is None:
            raise EntryError("max_gpus_per_user", "needs `enabled: true` beside it")
        return given
