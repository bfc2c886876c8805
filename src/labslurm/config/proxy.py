"""The proxy through which labslurm downloads, on the hosts and on this machine."""

import re
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from labslurm.config.identity import Line, SecretSource
from labslurm.config.section import Section


def _address(text: str) -> str:
    url = text.strip() if "://" in text else f"http://{text.strip()}"
    if "@" in url:
        raise ValueError("cannot hold a login: give that as `user` and `password`, as in password: {env: LAB_PROXY}")
    found = re.fullmatch(r"(?i)https?://[a-z0-9][a-z0-9_.-]*(:[0-9]{1,5})?/?", url)
    if not found or int((found[1] or ":1")[1:]) not in range(1, 2**16):
        raise ValueError("must be an HTTP proxy's address, such as http://proxy.lab.example:3128")
    return url.rstrip("/").lower()


def _exception(text: str) -> str:
    name = text.strip().lower().removeprefix("*").removeprefix(".")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_.-]*", name):
        raise ValueError("must be a host, an address or a domain; apt takes no network such as 10.0.0.0/8 here")
    return name


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


Exceptions = Annotated[
    tuple[Annotated[str, AfterValidator(_exception)], ...],
    BeforeValidator(_listed),
    WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
]


class Proxy(Section):
    url: Annotated[str, AfterValidator(_address)] = Field(description="Such as http://proxy.lab.example:3128.")
    user: Line | None = Field(default=None, description="The login that the proxy asks for.")
    password: SecretSource | None = Field(default=None, description="Where that login's password is.")
    no_proxy: Exceptions = Field(default=(), description="Hosts and domains that are reached directly.")

    @model_validator(mode="before")
    @classmethod
    def _only_an_address(cls, given: object) -> object:
        return {"url": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("needs user and password together")
        return self

    @property
    def endpoint(self) -> tuple[str, int]:
        parts = urlsplit(self.url)
        return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
