"""Writing the users and groups of Active Directory."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from labslurm.errors import InputError
from labslurm.features.directory.backends import AD_DISABLED, Undo, WritableBackend, random_password
from labslurm.features.directory.ldap import DirectoryError, Values, child, equals
from labslurm.features.directory.preflight import IN_CHAIN
from labslurm.features.directory.roster import NewUser

_AD_NORMAL, _AD_LONGEST_NAME = 0x200, 20
_AD_POLICY_ERROR = "0000052D"


def ad_domain(base: str) -> str:
    return ".".join(re.findall(r"(?i)\bdc *= *([^,]+)", base))


class AdBackend(WritableBackend):
    def fault_of(self, user: NewUser) -> str | None:
        too_long = len(user.name) > _AD_LONGEST_NAME
        return f"{user.name} is longer than AD's {_AD_LONGEST_NAME} characters" if too_long else None

    def _new_dn(self, name: str) -> str:
        base = self.source.base
        return child(
            "CN", name, self.source.config.create_in or (f"CN=Users,{base}" if base[:2].lower() == "dc" else base)
        )

    def add_user(self, user: NewUser, uid: int | None, undo: Undo) -> None:
        dn = self._new_dn(user.name)
        attributes: dict[str, Values] = {
            "objectClass": ["user"],
            "sAMAccountName": [user.name],
            "userPrincipalName": [f"{user.name}@{ad_domain(self.source.base)}"],
            "displayName": [user.full_name or user.name],
            "mail": [user.mail] if user.mail else [],
            self.source.key_attribute: user.keys,
            "unixHomeDirectory": [user.home] if user.home else [],
            # In the same write as the entry, so that a refused password leaves no account.
            "unicodePwd": [_ad_password(user.password or random_password())],
            "userAccountControl": [str(_AD_NORMAL)],
        }
        if uid is not None:
            attributes["uidNumber"] = [str(uid)]
            attributes["gidNumber"] = [self._primary_gid(user)]
        with _password_rules(user.name):
            self.ldap.add(dn, attributes)
        undo.append(lambda: self.ldap.delete(dn))
        for group in user.groups:
            self.set_member(user.name, group, True)

    def _primary_gid(self, user: NewUser) -> str:
        for name in ("Domain Users", *user.groups):
            if (group := self.find_group(name)) and group.one("gidNumber"):
                return group.one("gidNumber")
        raise InputError(f"{user.name} needs a primary group that has a gidNumber", "Name one with --group.")

    def remove_user(self, name: str) -> None:
        self.ldap.delete(self.user(name).dn)

    def add_group(self, name: str, gid: int | None) -> None:
        number = [] if gid is None else [str(gid)]
        self.ldap.add(self._new_dn(name), {"objectClass": ["group"], "sAMAccountName": [name], "gidNumber": number})

    def set_password(self, name: str, password: str) -> None:
        with _password_rules(name):
            self.ldap.change(self.user(name).dn, "replace", "unicodePwd", [_ad_password(password)])

    def set_locked(self, name: str, locked: bool) -> None:
        entry = self.user(name)
        flags = (entry.number("userAccountControl") or _AD_NORMAL) & ~AD_DISABLED | (AD_DISABLED if locked else 0)
        self.ldap.change(entry.dn, "replace", "userAccountControl", [str(flags)])

    def is_member(self, name: str, group: str) -> bool:
        return bool(self.ldap.search(f"(&{equals('sAMAccountName', name)}{equals(IN_CHAIN, self.group(group).dn)})"))

    def _membership(self, name: str) -> tuple[str, str]:
        return "member", self.user(name).dn


def _ad_password(password: str) -> bytes:
    return f'"{password}"'.encode("utf-16-le")


@contextmanager
def _password_rules(name: str) -> Iterator[None]:
    try:
        yield
    except DirectoryError as error:
        said = " ".join(error.evidence)
        if _AD_POLICY_ERROR not in said:
            raise
        # Samba names the rule, and Windows does not.
        rule = said.partition("check_password_restrictions: ")[2] or "it breaks a rule of length, complexity or history"
        raise DirectoryError(
            "password", f"the server refuses the password of {name}: {rule}", "Choose another."
        ) from None
