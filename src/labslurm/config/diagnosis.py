"""The keys of labslurm.yml for `doctor` and `logs`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, WithJsonSchema

from labslurm.config import host_lists, values
from labslurm.config.section import Section


def _silence(text: str, info: ValidationInfo) -> str:
    finding, at, hosts = text.partition("@")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", finding) or (at and not hosts):
        raise ValueError("must be the id of a finding, such as node-drained, or with hosts, node-drained@gpu[1-2]")
    return f"{finding}@{values.counted(host_lists.normalise(hosts), info)}" if at else finding


Silences = Annotated[
    tuple[Annotated[str, AfterValidator(_silence)], ...],
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]


class Doctor(Section):
    silence: Silences = Field(default=(), description="Findings to leave out, each as ID or ID@HOSTS.")


class Logs(Section):
    forward: bool = Field(default=True, description="Whether hosts send the cluster's logs to the controller.")
    keep_days: int = Field(default=30, ge=1, le=3650, description="How long the controller keeps what they send.")
    max_mb: int = Field(default=1000, ge=1, le=10**6, description="The most that it keeps, in equal shares by host.")
