"""The keys of labslurm.yml that say who the users are, and what a login on a node may do."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, field_validator, model_validator

from labslurm.config import values
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError

_DOMAIN = r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*"
_URI = re.compile(rf"(?:(ldaps?)://)?({_DOMAIN}|\[[0-9A-Fa-f:]+\])(?::([0-9]{{1,5}}))?/?", re.IGNORECASE)
# sssd's keys that the preflight has to agree with, and the key of ours that sets each.
_OURS = {
    "ldap_uri": "uri",
    "ldap_backup_uri": "uri",
    "ldap_search_base": "base",
    "ldap_default_bind_dn": "bind_dn",
    "ldap_default_authtok": "bind_password",
    "ldap_default_authtok_type": "bind_password",
    "ldap_tls_cacert": "ca_cert",
    "ldap_tls_reqcert": "ca_cert",
    "ldap_id_use_start_tls": "insecure_no_tls",
    "ldap_auth_disable_tls_never_use_in_production": "insecure_no_tls",
    "ldap_id_mapping": "ids",
    "simple_allow_groups": "allow_groups",
}


def _uri(text: str) -> str:
    match = _URI.fullmatch(text.strip())
    if match is None or not 0 < int(match[3] or 1) < 65536:
        raise ValueError("must be a server such as ldaps://ldap.lab.example or ldap://192.0.2.7:389")
    return f"{(match[1] or 'ldaps').lower()}://{match[2]}{f':{match[3]}' if match[3] else ''}"


def _line(text: str) -> str:
    if not text.strip():
        raise ValueError("is empty; give it a value, or null to leave the key out")
    if not text.isprintable():
        raise ValueError("must be one line of text")
    return text.strip()


def _base(text: str) -> str:
    if re.fullmatch(_DOMAIN, text):
        return ",".join(f"dc={label}" for label in text.split("."))
    if not re.fullmatch(r"[A-Za-z]+ *=(\\.|[^,?\\])+(, *[A-Za-z]+ *=(\\.|[^,?\\])+)*", text):
        raise ValueError("must be a DN such as dc=lab,dc=example, or a domain name")
    return text


def _group(text: str) -> str:
    if not re.fullmatch(r"\w([\w .-]*[\w.-])?", text.strip()):
        raise ValueError("must be a group's name, not its DN: letters, digits, spaces, '_', '.' and '-'")
    return text.strip()


def _listed(value: object) -> object:
    return [item for item in value.split(",") if item.strip()] if isinstance(value, str) else value


_ONE_OR_MANY = WithJsonSchema({"type": ["string", "array"], "items": {"type": "string"}})
_SCALARS = WithJsonSchema({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}})
Line = Annotated[str, AfterValidator(_line)]
Uris = Annotated[tuple[Annotated[str, AfterValidator(_uri)], ...], BeforeValidator(_listed), _ONE_OR_MANY]
GroupNames = Annotated[tuple[Annotated[str, AfterValidator(_group)], ...], BeforeValidator(_listed), _ONE_OR_MANY]
Base = Annotated[Line, AfterValidator(_base)]


class SecretSource(Section):
    env: Line | None = Field(default=None, description="The environment variable that holds it.")
    file: values.FilePath | None = Field(default=None, description="A file that holds it, plain or vault-encrypted.")
    vault: values.FilePath | None = Field(default=None, description="A YAML file of Ansible Vault variables.")
    variable: Line | None = Field(default=None, description="Its name in that vault.")

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.env, self.file, self.vault].count(None) != 2:
            raise ValueError("needs exactly one of env, file and vault")
        return self

    @model_validator(mode="after")
    def _well_named(self) -> Self:
        if (self.vault is None) != (self.variable is None):
            raise ValueError("needs vault and variable together")
        if self.env and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", self.env):
            raise EntryError("env", "must be the name of an environment variable, without $")
        return self

    @property
    def label(self) -> str:
        """Without folders, which differ from one administrator to the next."""
        if self.vault:
            return f"{self.variable} in {self.vault.name}"
        return self.file.name if self.file else f"${self.env}"


def _not_written_out(given: object) -> object:
    if isinstance(given, str):
        raise ValueError("cannot be written here, as this file is recorded; use {env: NAME} or {file: PATH}")
    return given


Password = Annotated[SecretSource | None, BeforeValidator(_not_written_out)]


class Directory(Section):
    type: Literal["ldap", "ad", "managed"] = Field(description="The kind of directory.")
    uri: Uris = Field(default=(), description="Its servers, in the order in which they are tried.")
    base: Base | None = Field(default=None, description="Where searches start: a DN or a domain name.")
    ca_cert: values.FilePath | None = Field(default=None, description="The CA that signed the servers' certificates.")
    insecure_no_tls: bool = Field(default=False, description="Send passwords to ldap:// servers unencrypted.")
    bind_dn: Line | None = Field(default=None, description="A read-only account for look-ups.")
    bind_password: Password = Field(default=None, description="Where that account's password is.")
    allow_groups: GroupNames = Field(default=(), description="The groups whose members may log in.")
    allow_everyone: bool = Field(default=False, description="Let every user of an outside directory log in.")
    ssh_passwords: bool | None = Field(
        default=None, description="Whether its users may SSH in by password. Without it, each host's sshd decides."
    )
    ids: Literal["mapped", "directory"] | None = Field(
        default=None, description="AD: map ids from SIDs, or read uidNumber and gidNumber."
    )
    create_in: Base | None = Field(default=None, description="AD: the container for new users and groups.")
    sssd: Annotated[dict[str, Line | None], _SCALARS] = Field(
        default={}, description="Any other key of sssd's domain; null removes one of ours."
    )

    @field_validator("sssd")
    @classmethod
    def _other_keys_only(cls, settings: dict[str, str | None]) -> dict[str, str | None]:
        for key in settings:
            if not re.fullmatch(r"[a-z][a-z0-9_]*", key):
                raise EntryError(key, "is not a key of sssd.conf")
            if key in _OURS:
                raise EntryError(key, f"is set by directory.{_OURS[key]}")
        return settings

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        outside = ("uri", "base", "ca_cert", "insecure_no_tls", "bind_dn", "bind_password", "allow_everyone")
        foreign = {"ad": (), "ldap": ("ids", "create_in"), "managed": ("ids", "create_in", *outside)}
        needed = {"ad": ("uri", "base", "bind_dn"), "ldap": ("uri", "base"), "managed": ()}
        for key in foreign[self.type]:
            if getattr(self, key):
                raise EntryError(key, f"does not go with `type: {self.type}`")
        if missing := [key for key in needed[self.type] if not getattr(self, key)]:
            raise ValueError(f"needs {' and '.join(missing)} for `type: {self.type}`")
        if self.type == "ad" and self.ids is None:
            raise ValueError("needs `ids: mapped` (from SIDs) or `ids: directory` (uidNumber and gidNumber)")
        if (self.bind_dn is None) != (self.bind_password is None):
            raise ValueError("needs bind_dn and bind_password together")
        if self.type != "managed" and bool(self.allow_groups) == self.allow_everyone:
            raise ValueError("needs either allow_groups, or `allow_everyone: true` to admit the whole directory")
        if self.insecure_no_tls and (self.ca_cert or any(uri.startswith("ldaps:") for uri in self.uri)):
            raise EntryError("insecure_no_tls", "goes only with ldap:// servers, and without ca_cert")
        return self


class NodeAccess(Section):
    gpus_need_job: bool = Field(default=True, description="A login outside a job cannot open Slurm's cards.")
    ssh_needs_job: bool = Field(default=False, description="Users may SSH to a node only while they have a job there.")
    admin_groups: GroupNames = Field(default=(), description="Groups that need no job, besides sudo.")

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.admin_groups and not (self.gpus_need_job or self.ssh_needs_job):
            raise EntryError("admin_groups", "has no effect, as gpus_need_job and ssh_needs_job are both false")
        return self
