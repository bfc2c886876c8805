"""The managed directory's server: its keys, its role's inputs and its first entries."""

import base64
import hashlib
import secrets
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from labslurm.errors import LabslurmError
from labslurm.features.directory import certificates
from labslurm.features.directory import source as names
from labslurm.features.directory.ids import IdLedger
from labslurm.features.directory.ldap import Ldap, Values, child
from labslurm.features.directory.source import Source
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE, UNIT = "ldap_server", "labslurm-slapd"
KEYS = "/var/lib/labslurm/directory.json"
POLICY, SERVICE_POLICY = f"cn=passwords,{names.BASE}", f"cn=services,{names.BASE}"
FOLDER, DATA = "/etc/ldap/labslurm", "/var/lib/ldap/labslurm"
_LOCKOUT = {
    "pwdMaxFailure": str(names.MOST_GUESSES),
    "pwdFailureCountInterval": str(names.LOCKOUT_MINUTES * 60),
    "pwdLockoutDuration": str(names.LOCKOUT_MINUTES * 60),
    "pwdLockout": "TRUE",
}


class Keys(BaseModel):
    """Kept on the controller, for root alone."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    ca_key: str = Field(repr=False)
    ca: str
    server_key: str = Field(repr=False)
    certificate: str = ""
    admin_password: str = Field(repr=False)
    reader_password: str = Field(repr=False)

    @classmethod
    def new(cls) -> Self:
        ca_key = certificates.new_key()
        return cls(
            ca_key=ca_key,
            ca=certificates.ca_certificate(ca_key),
            server_key=certificates.new_key(),
            admin_password=secrets.token_urlsafe(32),
            reader_password=secrets.token_urlsafe(32),
        )

    def serving(self, address: str) -> Self:
        if self.certificate and certificates.serves(self.certificate, address):
            return self
        certificate = certificates.server_certificate(self.ca_key, self.server_key, address)
        return self.model_copy(update={"certificate": certificate})

    def as_admin(self, source: Source) -> Source:
        return replace(source, bind_dn=names.ADMIN, password=self.admin_password)

    def role_secrets(self) -> dict[str, str]:
        return {"ldap_server_key": self.server_key, "ldap_server_admin_hash": _hashed(self.admin_password)}


def read_keys(controller: Session) -> Keys | None:
    content = controller.read(KEYS)
    try:
        return Keys.model_validate_json(content) if content is not None else None
    except ValidationError:
        raise LabslurmError(
            f"{controller.name}: {KEYS} is damaged", "Delete it; `labslurm install` makes new keys and keeps the users."
        ) from None


def _hashed(random_password: str) -> str:
    """A quick hash without salt will do for 256 random bits, and is the same on every run."""
    return "{SHA}" + base64.b64encode(hashlib.sha1(random_password.encode()).digest()).decode()


def task(host: str, keys: Keys, address: str, clients: Iterable[str]) -> Task:
    variables = {
        "ldap_server_base": names.BASE,
        "ldap_server_address": address,
        "ldap_server_port": names.PORT,
        "ldap_server_clients": sorted(set(clients)),
        "ldap_server_certificate": keys.certificate,
    }
    files = (f"{FOLDER}/{name}" for name in ("slapd.conf", "server.key", "server.pem", "hosts.allow"))
    watched = (*files, f"/etc/systemd/system/{UNIT}.service")
    return Task(host, ROLE, variables, watched=watched, enables=(UNIT,), service=UNIT, stage="own")


def seed(ldap: Ldap, keys: Keys) -> None:
    """Add what is missing of the entries that are no person or group, and put the password policy in force."""
    entries: dict[str, dict[str, Values]] = {
        names.BASE: {"objectClass": ["domain"], "dc": ["labslurm"]},
        names.PEOPLE: {"objectClass": ["organizationalUnit"], "ou": ["people"]},
        names.GROUPS: {"objectClass": ["organizationalUnit"], "ou": ["groups"]},
        names.READER: {"objectClass": ["person"], "cn": ["reader"], "sn": ["reader"]},
        POLICY: {
            "objectClass": ["device", "pwdPolicy"],
            "cn": ["passwords"],
            "pwdAttribute": ["userPassword"],
            "pwdCheckQuality": ["2"],
            "pwdMinLength": [str(names.SHORTEST_PASSWORD)],
        },
        SERVICE_POLICY: {"objectClass": ["device", "pwdPolicy"], "cn": ["services"], "pwdAttribute": ["userPassword"]},
    }
    for dn, attributes in entries.items():
        if not ldap.exists(dn):
            ldap.add(dn, attributes)
    ldap.change(names.READER, "replace", "userPassword", [_hashed(keys.reader_password)])
    # Else anybody could lock the reader out, and every host with it. No policy applies to the administrator.
    ldap.change(names.READER, "replace", "pwdPolicySubentry", [SERVICE_POLICY])
    for attribute, value in _LOCKOUT.items():
        ldap.change(POLICY, "replace", attribute, [value])


def add_missing_groups(ldap: Ldap, allowed: Collection[str], ids: IdLedger) -> None:
    wanted = dict.fromkeys([names.EVERYONE, names.LOCKED, *allowed])
    if missing := [group for group in wanted if not ldap.exists(group_dn(group))]:
        for group, gid in zip(missing, ids.take(len(missing)), strict=True):
            add_group(ldap, group, gid)


def group_dn(name: str) -> str:
    return child("cn", name, names.GROUPS)


def add_group(ldap: Ldap, name: str, gid: int) -> None:
    ldap.add(group_dn(name), {"objectClass": ["posixGroup"], "cn": [name], "gidNumber": [str(gid)]})
