"""The sections `teams` and `spare` of labslurm.yml."""

import re
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from labslurm.config import values
from labslurm.config.monitoring import MailAddress
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError
from labslurm.hostlist import expand

SPARE = "spare"
_TAKEN = {
    SPARE: "is the partition through which nodes are borrowed",
    "main": "is the partition of the nodes that nobody owns",
    "users": "is the account of everyone who is in no team",
    **dict.fromkeys(("root", "default", "all"), "is a word that Slurm reserves"),
}


def _team_name(name: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,31}", name):
        raise ValueError("is not a team's name: a lower-case letter, then up to 31 more, or digits, '_' and '-'")
    if name in _TAKEN:
        raise ValueError(f"{_TAKEN[name]}; choose another name")
    return name


def _user_name(name: str) -> str:
    """sacctmgr reads commas, quotes and spaces in a name as syntax of its own."""
    if not re.fullmatch(r"\w[\w.@$+-]{0,254}", name):
        raise ValueError("must be a user's login name")
    if name == "root":
        raise ValueError("cannot be root, who has an account of its own in Slurm")
    return name


TeamName = Annotated[str, AfterValidator(_team_name)]
UserName = Annotated[str, AfterValidator(_user_name)]
Members = Annotated[tuple[UserName, ...], BeforeValidator(values.comma_separated), values.WORDS]


class Team(Section):
    members: Members = Field(default=(), description="Its members, by login name.")
    group: values.UnixGroup | None = Field(default=None, description="A Unix group whose members are in it too.")
    owns: values.HostList | None = Field(default=None, description="Its nodes, which others can only borrow.")
    shares: int = Field(default=1, ge=1, le=10**6, description="Its fair share, against the other teams'.")
    max_gpus: int | None = Field(
        default=None, ge=1, le=100000, description="How many GPUs all its jobs may hold at once."
    )
    max_gpus_per_user: int | None = Field(
        default=None, ge=1, le=100000, description="How many one member's may, in place of the cluster's limit."
    )
    gpu_types: values.GpuTypes = Field(default=(), description="The only types of card that its jobs may use.")
    lead: MailAddress | None = Field(default=None, description="Who gets its monthly report.")

    @model_validator(mode="after")
    def _has_people(self) -> Self:
        if not self.members and not self.group:
            raise ValueError("needs `members` or `group`")
        if self.max_gpus and self.max_gpus_per_user and self.max_gpus_per_user > self.max_gpus:
            raise EntryError("max_gpus_per_user", f"is more than the whole team's max_gpus, {self.max_gpus}")
        return self


def check_one_owner(teams: Mapping[str, Team]) -> None:
    owners: dict[str, str] = {}
    for name, team in teams.items():
        for node in expand(team.owns) if team.owns else ():
            if (first := owners.setdefault(node.lower().partition(".")[0], name)) != name:
                raise EntryError(name, f"owns {node}, which {first} owns already; a node has one owner")


class Spare(Section):
    grace_seconds: int = Field(
        default=120, ge=1, le=3600, description="How long a borrower has to save, once the owner needs the room."
    )
    ignore_limits: bool = Field(default=False, description="Whether borrowed GPUs are free of the limits on GPUs.")
