"""The section `login` of labslurm.yml."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from labslurm.config import sizes
from labslurm.config.section import Section

_LEAST_MEGABYTES = 256


def _percentage(text: str) -> str | None:
    if not (found := re.fullmatch(r"([0-9]{1,3}) ?%", text)):
        return None
    if not 1 <= int(found[1]) <= 100:
        raise ValueError("must be from 1% to 100%")
    return f"{int(found[1])}%"


def _memory(value: object) -> str:
    if share := _percentage(text := str(value).strip()):
        return share
    try:
        if sizes.megabytes(text) >= _LEAST_MEGABYTES:
            return sizes.size(text)
    except ValueError:
        pass
    raise ValueError(f"must be a share of the host such as 25%, or a size of at least {_LEAST_MEGABYTES}M such as 16G")


def _cpus(value: object) -> str:
    if share := _percentage(text := str(value).strip()):
        return share
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise ValueError("must be a share of the host such as 25%, or a whole number of CPUs")
    return text


class Login(Section):
    limits: bool = Field(
        default=False,
        description="Limit each user's logins on a login host. Left out, it is true on a cluster that labslurm made "
        "with it, and where `memory` or `cpus` is given.",
    )
    memory: Annotated[str, BeforeValidator(_memory)] = Field(
        default="50%", description="The memory of one user's logins: a share of the host, or a size such as 16G."
    )
    cpus: Annotated[str, BeforeValidator(_cpus), WithJsonSchema({"type": ["string", "integer"]})] = Field(
        default="50%", description="The CPU time of one user's logins: a share of the host, or a number of CPUs."
    )

    @model_validator(mode="before")
    @classmethod
    def _on_with_an_amount(cls, given: object) -> object:
        if isinstance(given, Mapping) and given.get("limits") is None and (given.get("memory") or given.get("cpus")):
            return {**given, "limits": True}
        return given
