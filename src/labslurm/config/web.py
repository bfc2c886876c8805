"""The section `web` of labslurm.yml."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from labslurm.config import values
from labslurm.config.identity import GroupNames, Password
from labslurm.config.section import Section

_LABEL = r"[a-z0-9](?:[a-z0-9_-]{0,61}[a-z0-9])?"


def _host_name(text: str) -> str:
    name = text.strip().lower()
    if not re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name) or len(name) > 253:
        raise ValueError("must be a name such as cluster.lab.example, without https://, a port or a path")
    return name


HostName = Annotated[str, AfterValidator(_host_name)]


class Web(Section):
    enabled: bool = Field(default=False, description="Notebooks and the cluster's pages in a browser.")
    host: HostName | None = Field(default=None, description="The host that serves it; else the first login host.")
    name: HostName | None = Field(default=None, description="The name that people type; else that host's own.")
    port: int = Field(default=443, ge=1, le=65535, description="Its HTTPS port.")
    certificate: values.FilePath | None = Field(default=None, description="A PEM file with its certificate chain.")
    key: Password = Field(default=None, description="Where that certificate's private key is.")
    admin_groups: GroupNames = Field(default=(), description="Groups that see the page Health, besides sudo.")
    always_take_passwords: bool | None = Field(
        default=None, description="Take a password even where that host's sshd takes only keys."
    )
    session_days: int = Field(default=7, ge=1, le=365, description="How long a login lasts at most.")

    @model_validator(mode="after")
    def _whole_pair(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("needs certificate and key together, or neither for a self-signed certificate")
        return self
