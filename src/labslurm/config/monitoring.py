"""The sections `monitoring`, `notify` and `idle_gpus` of labslurm.yml."""

import re
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    WithJsonSchema,
    create_model,
    model_validator,
)

from labslurm.config import values
from labslurm.config.identity import Line, Password, SecretSource
from labslurm.config.redaction import MASK
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError

_DOMAIN = r"[A-Za-z0-9][A-Za-z0-9_-]*(?:\.[A-Za-z0-9][A-Za-z0-9_-]*)*"
_RELAY = re.compile(rf"({_DOMAIN})(?::([0-9]{{1,5}}))?")
_PORTS = {"starttls": 587, "implicit": 465, "none": 25}


def _mail_address(text: str) -> str:
    if not re.fullmatch(rf"[A-Za-z0-9_][A-Za-z0-9_.+'=-]*@{_DOMAIN}", text.strip()) or len(text) > 254:
        raise ValueError("must be a mail address such as ops@lab.example, without a name")
    return text.strip()


def _domain(text: str) -> str:
    if not re.fullmatch(rf"@?{_DOMAIN}", text.strip()):
        raise ValueError("must be the part of an address after the @, such as lab.example")
    return text.strip().removeprefix("@")


def _relay(text: str) -> str:
    found = _RELAY.fullmatch(text.strip())
    if not found or not 0 < int(found[2] or 1) < 65536:
        raise ValueError('must be a mail server as HOST or HOST:PORT, such as "smtp.lab.example:587"')
    return text.strip()


def web_address(text: str) -> str:
    """The error does not repeat the address, whose path is a secret."""
    if not re.fullmatch(rf"https?://(?:[!-.0-?A-~]+@)?{_DOMAIN}(?::[0-9]{{1,5}})?(?:[/?][!-~]*)?", text.strip()):
        raise ValueError("must be an address that starts with http:// or https://")
    return text.strip()


def _server_only(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}/{MASK}"


MailAddress = Annotated[str, AfterValidator(_mail_address)]


class Endpoint(SecretSource):
    """Whoever knows such an address can post to it, so only its server is recorded."""

    url: Annotated[str, AfterValidator(web_address), PlainSerializer(_server_only)] | None = Field(
        default=None, description="The address itself."
    )

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.url, self.env, self.file, self.vault].count(None) != 3:
            raise ValueError("needs exactly one of url, env, file and vault")
        return self

    @property
    def label(self) -> str:
        return _server_only(self.url) if self.url else super().label


Address = Annotated[
    Endpoint | None,
    BeforeValidator(
        lambda given: {"url": given} if isinstance(given, str) else given, json_schema_input_type=Endpoint | str | None
    ),
]


# A class statement cannot have a field named `from`.
_FROM: dict[str, Any] = {"from": (MailAddress, Field(description="The address that mail comes from."))}
_WithSender = create_model("_WithSender", __base__=Section, **_FROM)


class Mail(_WithSender):
    relay: Annotated[str, AfterValidator(_relay)] = Field(description="The mail server, as HOST or HOST:PORT.")
    domain: Annotated[str, AfterValidator(_domain)] | None = Field(
        default=None, description="A user who has no address in the directory gets mail as USER@DOMAIN."
    )
    user: Line | None = Field(default=None, description="The account to log in to the relay with.")
    password: Password = Field(default=None, description="Where that account's password is.")
    tls: Literal["starttls", "implicit", "none"] = Field(default="starttls", description="How mail is encrypted.")
    ca_cert: values.FilePath | None = Field(default=None, description="The relay's CA, if the controller lacks it.")

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if (self.user is None) != (self.password is None):
            raise ValueError("needs user and password together")
        return self

    @property
    def sender(self) -> str:
        return str(getattr(self, "from"))

    @property
    def host(self) -> str:
        return self.relay.partition(":")[0]

    @property
    def port(self) -> int:
        return int(self.relay.partition(":")[2] or _PORTS[self.tls])


class Notify(Section):
    mail: Mail | None = Field(default=None, description="How mail is sent: job mail, warnings and alerts.")
    admins: Annotated[
        tuple[MailAddress, ...],
        BeforeValidator(values.comma_separated),
        WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}}),
    ] = Field(default=(), description="Who gets alerts by mail.")
    slack: Address = Field(default=None, description="A Slack incoming webhook that gets alerts.")
    webhook: Address = Field(default=None, description="An address that gets alerts as JSON.")
    heartbeat: Address = Field(default=None, description="An address that is called every minute while alerts work.")

    @model_validator(mode="after")
    def _admins_have_a_relay(self) -> Self:
        if self.admins and self.mail is None:
            raise EntryError("admins", "needs `notify.mail`, which says how mail is sent")
        return self

    @property
    def endpoints(self) -> dict[str, Endpoint]:
        named = {"slack": self.slack, "webhook": self.webhook, "heartbeat": self.heartbeat}
        return {name: endpoint for name, endpoint in named.items() if endpoint}

    @property
    def channels(self) -> list[str]:
        return [*(["mail"] if self.admins else []), *self.endpoints]


class Monitoring(Section):
    enabled: bool | None = Field(
        default=None, description="Metrics and alerts. Left out, they are on if `notify` names somewhere for alerts."
    )
    keep_days: int = Field(default=400, ge=1, le=3650, description="How long metrics are kept.")
    max_gb: int = Field(default=20, ge=1, le=10**5, description="The most disk space that they take.")


class IdleGpus(Section):
    warn_minutes: float | None = Field(
        default=None, ge=0.1, le=525600, description="How long a job's cards are idle before its owner is warned."
    )
    cancel_minutes: float | None = Field(
        default=None, ge=0.1, le=525600, description="How long they are idle before it is cancelled. Never, without it."
    )

    @model_validator(mode="after")
    def _warns_first(self) -> Self:
        if self.cancel_minutes is not None and self.cancel_minutes <= (self.warn_minutes or self.cancel_minutes):
            raise EntryError("cancel_minutes", "needs a smaller `warn_minutes`, so that the owner is warned first")
        return self
