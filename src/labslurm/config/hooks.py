"""The `hooks` section of labslurm.yml."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from labslurm.config import values
from labslurm.config.section import Section

HOST_KINDS = ("all", "controller", "compute", "login")
PARTITION = "partition:"


def _target(text: str) -> str:
    if text.startswith(PARTITION):
        return PARTITION + values.partition_name(text.removeprefix(PARTITION).strip())
    if text not in HOST_KINDS:
        raise ValueError(f"must be {', '.join(HOST_KINDS)} or {PARTITION}NAME")
    return text


def _argument(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be a list of words; put an empty one, null, or one that holds { or [ in quotes")
    if "\0" in value:
        raise ValueError("cannot hold a NUL character")
    return value


def _a_list(value: object) -> object:
    if not isinstance(value, list | tuple):
        raise ValueError("must be a list, with each item in [ ] or after a dash")
    return value


Argument = Annotated[str, BeforeValidator(_argument), WithJsonSchema({"type": ["string", "number", "boolean"]})]


class Hook(Section):
    script: values.FilePath = Field(description="A script on this machine, which runs as root on the hosts.")
    on: Annotated[str, AfterValidator(_target)] = Field(
        default="all", description="all, controller, compute, login or partition:NAME."
    )
    args: Annotated[tuple[Argument, ...], BeforeValidator(_a_list)] = Field(
        default=(), description="Its arguments, passed exactly as written."
    )
    timeout_seconds: int = Field(default=1800, ge=1, le=86400, description="When it is stopped and counts as failed.")


HookList = Annotated[tuple[Hook, ...], BeforeValidator(_a_list)]


class Hooks(Section):
    pre_install: HookList = Field(default=(), description="Scripts to run before labslurm sets a host up.")
    post_install: HookList = Field(default=(), description="Scripts to run after that, before a new node takes jobs.")
