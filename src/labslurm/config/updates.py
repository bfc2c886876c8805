"""The `updates` section of labslurm.yml."""

from pydantic import Field

from labslurm.config.section import Section


class Updates(Section):
    hold_drivers: bool = Field(default=True, description="Whether unattended-upgrades leaves NVIDIA's driver alone.")
    max_out_percent: int = Field(
        default=25, ge=1, le=100, description="The share of the GPUs that a roll has out at a time."
    )
