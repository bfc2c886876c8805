"""The boundary for what a host has stored: nothing in it is used before it has passed here."""

import re
from typing import Annotated, TypeVar

from pydantic import AfterValidator, BaseModel, ValidationError, ValidationInfo

from labslurm.catalog import paths
from labslurm.config.recorded import UnknownSetting
from labslurm.errors import LabslurmError, NewerFormat

_FROM_A_HOST = {"from_a_host": True}
Model = TypeVar("Model", bound=BaseModel)


class NewerContents(NewerFormat):
    """Its format has a number that this release knows, and it holds something that this release does not."""

    def __init__(self, unknown: str) -> None:
        cause = f"the cluster's record has `{unknown[:100]}`, which a newer labslurm wrote"
        LabslurmError.__init__(self, cause, "Upgrade labslurm on this machine.")


def damaged(detail: str) -> LabslurmError:
    return LabslurmError(
        f"{paths.RECORD} on the controller is damaged: {detail[:200]}",
        f"Run `cp -p {paths.RECORD}.previous {paths.RECORD}` there, then `labslurm install`.",
    )


def read_stored(model: type[Model], stored: object) -> Model:
    try:
        return model.model_validate(stored, context=_FROM_A_HOST)
    except UnknownSetting as error:
        raise NewerContents(str(error)) from None
    except ValidationError as error:
        faults = [(".".join(map(str, fault["loc"])), fault) for fault in error.errors()]
    for place, fault in faults:
        if fault["type"] == "extra_forbidden":
            raise NewerContents(place)
    place, fault = faults[0]
    raise damaged(f"{place.removesuffix('.[key]')}: {fault['msg'].removeprefix('Value error, ')}")


def _matching(pattern: str, expectation: str) -> AfterValidator:
    """What a run makes itself is not checked here, but where it is made, with an error that names its source."""

    def check(text: str, info: ValidationInfo) -> str:
        if info.context == _FROM_A_HOST and not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"is not {expectation}")
        return text

    return AfterValidator(check)


NAME = r"[A-Za-z0-9][\w.-]{0,252}"
Name = Annotated[str, _matching(NAME, "a plain name")]
NameOrEmpty = Annotated[str, _matching(f"({NAME})?", "a plain name")]
Address = Annotated[str, _matching(r"[A-Za-z0-9:][\w.:-]{0,252}", "an address")]
Digest = Annotated[str, _matching(r"[0-9a-f]{64}", "a sha256")]
Series = Annotated[str, _matching(r"\d\d\.\d\d", "a series of Slurm")]
Version = Annotated[str, _matching(r"\d{1,4}\.\d{1,4}\.\d{1,4}", "a version of Slurm")]
