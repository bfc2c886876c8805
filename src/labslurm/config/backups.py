"""The `backups` section of labslurm.yml."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from labslurm.config import age_keys, values
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError
from labslurm.config.workspace import Folder
from labslurm.hostlist import is_plain_name

MOST_RECIPIENTS = 20


def _recipient(text: str) -> str:
    if text.upper().startswith(age_keys.SECRET.upper()):
        raise ValueError("is a secret key, which belongs in no such file; give the public one, which starts with age1")
    if age_keys.decode(age_keys.PUBLIC, text) is None:
        raise ValueError("must be a whole public key as `age-keygen` prints it, which starts with age1")
    return text


def _host(text: str) -> str:
    if not is_plain_name(text):
        raise ValueError("must be the name of one host in the inventory")
    return text


Recipients = Annotated[
    tuple[Annotated[str, AfterValidator(_recipient)], ...], BeforeValidator(values.comma_separated), values.WORDS
]


class Backups(Section):
    nightly: bool = Field(default=True, description="Whether the controller backs itself up every night.")
    keep: int = Field(default=5, ge=1, le=400, description="How many nights' backups are kept.")
    folder: Folder | None = Field(
        default=None, description="Where the encrypted copies go: a folder on the controller, off its root disk."
    )
    host: Annotated[str, AfterValidator(_host)] | None = Field(
        default=None, description="The host that keeps them instead. Without either key, labslurm chooses one."
    )
    recipients: Recipients = Field(
        default=(), description="The age public keys that they are encrypted to, in place of one that labslurm makes."
    )

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.folder and self.host:
            raise EntryError("host", "does not go with `folder`: the copies go to one or the other")
        if len(self.recipients) > MOST_RECIPIENTS:
            raise EntryError("recipients", f"has more than {MOST_RECIPIENTS} keys")
        return self
