"""A directory as finished values, whatever its kind."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import cast

from labslurm.cluster.record import Record
from labslurm.config.identity import Directory

SYSTEM_CAS = "/etc/ssl/certs/ca-certificates.crt"

# The managed directory. Its port is not 636, so that it can run beside another LDAP server.
PORT = 7636
BASE = "dc=labslurm"
PEOPLE, GROUPS = f"ou=people,{BASE}", f"ou=groups,{BASE}"
ADMIN, READER = f"cn=admin,{BASE}", f"cn=reader,{BASE}"
EVERYONE, LOCKED = "cluster-users", "cluster-locked"
FIRST_ID = 20000
SHORTEST_PASSWORD = 8
# So many wrong passwords in a row shut an account's password out for so long.
MOST_GUESSES, LOCKOUT_MINUTES = 10, 10


@dataclass(frozen=True)
class Source:
    config: Directory
    uris: tuple[str, ...]
    base: str
    bind_dn: str | None
    password: str = field(default="", repr=False)
    ca: str = ""
    # Keys of sssd.conf that the preflight has read from the directory.
    learned: Mapping[str, str] = field(default_factory=dict)
    # Without `ca`, whether the host's CAs count, as they do for its sssd, or this machine's.
    trusts_host: bool = True

    @property
    def kind(self) -> str:
        return self.config.type

    @property
    def allowed(self) -> tuple[str, ...]:
        """The groups that may log in, as the hosts spell them. Empty for everyone in an outside directory."""
        if self.kind == "ad":
            return tuple(name.lower() for name in self.config.allow_groups)
        return self.config.allow_groups or ((EVERYONE,) if self.kind == "managed" else ())

    def _mapped(self, key: str, usual: str, in_ad: str) -> str:
        return self.config.sssd.get(key) or (in_ad if self.kind == "ad" else usual)

    @property
    def user_name(self) -> str:
        return self._mapped("ldap_user_name", "uid", "sAMAccountName")

    @property
    def group_name(self) -> str:
        return self._mapped("ldap_group_name", "cn", "sAMAccountName")

    @property
    def key_attribute(self) -> str:
        return self._mapped("ldap_user_ssh_public_key", "sshPublicKey", "altSecurityIdentities")

    @property
    def is_user(self) -> str:
        test = f"(objectClass={self._mapped('ldap_user_object_class', 'posixAccount', 'user')})"
        return f"(&{test}(!(objectClass=computer)))" if self.kind == "ad" else test

    @property
    def is_group(self) -> str:
        return f"(objectClass={self._mapped('ldap_group_object_class', 'posixGroup', 'group')})"


def source_of(record: Record, password: str) -> Source | None:
    config, kept = record.config.directory, record.parts.get("directory", {})
    if config is None:
        return None
    ca, learned = str(kept.get("ca", "")), cast(dict[str, str], kept.get("learned", {}))
    if config.type == "managed":
        uri = f"ldaps://{record.hosts[record.controller].address}:{PORT}"
        return Source(config, (uri,), BASE, READER, password, ca)
    return Source(config, tuple(dict.fromkeys(config.uri)), config.base or "", config.bind_dn, password, ca, learned)
