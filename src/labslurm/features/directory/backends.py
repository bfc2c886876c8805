"""The users and groups of a directory. Any can be read; ours and AD can be written."""

import base64
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from labslurm.errors import InputError
from labslurm.features.directory import server
from labslurm.features.directory import source as names
from labslurm.features.directory.ldap import Entry, Ldap, Values, child, equals
from labslurm.features.directory.roster import NewUser
from labslurm.features.directory.source import Source

AD_DISABLED = 0x2
_MAY_HAVE_MAIL = "extensibleObject"
# What to do to take back each write so far.
Undo = list[Callable[[], None]]


@dataclass(frozen=True)
class User:
    name: str
    uid: int | None  # None where sssd maps it from a SID
    full_name: str
    groups: tuple[str, ...]
    locked: bool | None  # None where we cannot tell
    shell: str
    mail: str


@dataclass(frozen=True)
class Group:
    name: str
    gid: int | None
    members: tuple[str, ...]


class DirectoryBackend:
    def __init__(self, ldap: Ldap, source: Source) -> None:
        self.ldap, self.source = ldap, source

    def spelt(self, name: str) -> str:
        """A name as the hosts give it."""
        return name.lower() if self.source.kind == "ad" else name

    def listing(self) -> tuple[list[User], list[Group]]:
        source = self.source
        about = ("uidNumber", "cn", "displayName", "userAccountControl", "loginShell", "mail")
        entries = self.ldap.search(source.is_user, source.user_name, *about)
        teams = self.ldap.search(source.is_group, source.group_name, "gidNumber", "memberUid", "member", "uniqueMember")
        by_dn = {entry.dn.lower(): self.spelt(entry.one(source.user_name)) for entry in entries}
        by_dn |= {entry.dn.lower(): self.spelt(entry.one(source.group_name)) for entry in teams}
        groups, memberships = [], dict[str, list[str]]()
        for entry in teams:
            linked = [by_dn.get(dn.lower(), dn) for dn in (*entry.all("member"), *entry.all("uniqueMember"))]
            members = tuple(sorted({*entry.all("memberUid"), *linked}))
            groups.append(Group(by_dn[entry.dn.lower()], self._id(entry, "gidNumber"), members))
            for member in members:
                memberships.setdefault(member, []).append(groups[-1].name)
        users = []
        for entry in entries:
            name = by_dn[entry.dn.lower()]
            theirs = tuple(sorted(memberships.get(name, ())))
            disabled = bool((entry.number("userAccountControl") or 0) & AD_DISABLED)
            locked = {"ad": disabled, "managed": names.LOCKED in theirs, "ldap": None}[source.kind]
            full_name = entry.one("displayName") or entry.one("cn")
            details = (entry.one("loginShell"), entry.one("mail"))
            users.append(User(name, self._id(entry, "uidNumber"), full_name, theirs, locked, *details))
        return sorted(users, key=lambda user: user.name), sorted(groups, key=lambda group: group.name)

    def _id(self, entry: Entry, attribute: str) -> int | None:
        return None if self.source.config.ids == "mapped" else entry.number(attribute)

    def find_user(self, name: str, *more: str) -> Entry | None:
        about = ("uidNumber", "gidNumber", "userAccountControl", *more)
        return self._exactly(name, self.source.is_user, self.source.user_name, *about)

    def find_group(self, name: str) -> Entry | None:
        return self._exactly(name, self.source.is_group, self.source.group_name, "gidNumber", "memberUid", "member")

    def with_primary_gid(self, gid: str, *attributes: str) -> list[Entry]:
        return self.ldap.search(f"(&{self.source.is_user}{equals('gidNumber', gid)})", *attributes)

    def _exactly(self, name: str, is_one: str, attribute: str, *more: str) -> Entry | None:
        """LDAP's matching ignores case and spaces, where the hosts do not."""
        found = self.ldap.search(f"(&{is_one}{equals(attribute, name)})", attribute, *more) if name else []
        return next((entry for entry in found if self.spelt(entry.one(attribute)) == self.spelt(name)), None)

    def user(self, name: str, *more: str) -> Entry:
        if entry := self.find_user(name, *more):
            return entry
        raise InputError(f"the directory has no user {name}", "See `labslurm user list`.")

    def keys(self, name: str) -> list[str]:
        return self.user(name, self.source.key_attribute).all(self.source.key_attribute)

    def group(self, name: str) -> Entry:
        if entry := self.find_group(name):
            return entry
        raise InputError(f"the directory has no group {name}", "See `labslurm group list`.")


class WritableBackend(DirectoryBackend, ABC):
    """A new user or group is given its id, or None where sssd maps ids from SIDs."""

    @abstractmethod
    def fault_of(self, user: NewUser) -> str | None:
        """What this kind of directory would refuse, as far as can be told beforehand."""

    @abstractmethod
    def add_user(self, user: NewUser, uid: int | None, undo: Undo) -> None: ...

    @abstractmethod
    def remove_user(self, name: str) -> None: ...

    @abstractmethod
    def add_group(self, name: str, gid: int | None) -> None: ...

    @abstractmethod
    def set_password(self, name: str, password: str) -> None: ...

    @abstractmethod
    def set_locked(self, name: str, locked: bool) -> None: ...

    @abstractmethod
    def is_member(self, name: str, group: str) -> bool:
        """Directly or through other groups."""

    @abstractmethod
    def _membership(self, name: str) -> tuple[str, str]:
        """The attribute of a group, and the value in it, that make this user a member."""

    def add_keys(self, name: str, keys: Collection[str]) -> None:
        known = self.keys(name)
        if new := [key for key in keys if key not in known]:
            self.ldap.change(self.user(name).dn, "add", self.source.key_attribute, new)

    def remove_keys(self, name: str, keys: Sequence[str]) -> None:
        if keys:
            self.ldap.change(self.user(name).dn, "delete", self.source.key_attribute, keys)

    def set_details(self, name: str, full_name: str | None, shell: str | None, mail: str | None) -> None:
        """None leaves one as it is."""
        dn, naming = self.user(name).dn, "displayName" if self.source.kind == "ad" else "cn"
        for attribute, value in {
            naming: name if full_name == "" else full_name,
            "loginShell": shell,
            "mail": mail,
        }.items():
            if value is not None:
                self.ldap.change(dn, "replace", attribute, [value] if value else [])

    def set_member(self, name: str, group: str, wanted: bool) -> None:
        (attribute, value), entry = self._membership(name), self.group(group)
        if wanted != (self.spelt(value) in map(self.spelt, entry.all(attribute))):
            self.ldap.change(entry.dn, "add" if wanted else "delete", attribute, [value])


class ManagedBackend(WritableBackend):
    def fault_of(self, user: NewUser) -> str | None:
        return self._password_fault(user.password) if user.password else None

    def _password_fault(self, password: str) -> str | None:
        # The server holds people to its policy, but not its administrator.
        if len(password) < names.SHORTEST_PASSWORD:
            return f"the password is too short: it needs {names.SHORTEST_PASSWORD} characters"
        return None if password.isprintable() else "the password holds a control character"

    def add_user(self, user: NewUser, uid: int | None, undo: Undo) -> None:
        assert uid is not None
        server.add_group(self.ldap, user.name, uid)
        undo.append(lambda: self.ldap.delete(server.group_dn(user.name)))
        self.add_account(user, uid, uid, {}, undo)

    def add_account(self, user: NewUser, uid: int, gid: int, more: Mapping[str, Values], undo: Undo) -> None:
        dn = child("uid", user.name, names.PEOPLE)
        attributes: dict[str, Values] = {
            "objectClass": ["account", "posixAccount", "ldapPublicKey", *([_MAY_HAVE_MAIL] if user.mail else [])],
            "uid": [user.name],
            "cn": [user.full_name or user.name],
            "uidNumber": [str(uid)],
            "gidNumber": [str(gid)],
            "homeDirectory": [user.home or f"/home/{user.name}"],
            "loginShell": ["/bin/bash"],
            "mail": [user.mail] if user.mail else [],
            self.source.key_attribute: user.keys,
        }
        self.ldap.add(dn, {**attributes, **more})
        undo.append(lambda: self.ldap.delete(dn))
        if user.password:
            self.ldap.set_password(dn, user.password)
        for group in (names.EVERYONE, *user.groups):
            self.set_member(user.name, group, True)
        # Groups list names, which outlive the entry.
        undo.append(lambda: self._leave(user.name, (names.EVERYONE, *user.groups)))

    def _leave(self, name: str, groups: Collection[str]) -> None:
        for group in groups:
            self.set_member(name, group, False)

    def remove_user(self, name: str) -> None:
        entry = self.user(name)
        groups = [group.one("cn") for group in self.ldap.search(equals("memberUid", name), "cn")]
        # Last, or a removal that is interrupted would let a locked user in.
        self._leave(name, sorted(groups, key=lambda group: group == names.LOCKED))
        own, gid = self.find_group(name), entry.one("gidNumber")
        sharing = self.with_primary_gid(gid)
        if own and own.one("gidNumber") == gid and not own.all("memberUid") and len(sharing) == 1:
            self.ldap.delete(own.dn)
        self.ldap.delete(entry.dn)

    def add_group(self, name: str, gid: int | None) -> None:
        assert gid is not None
        server.add_group(self.ldap, name, gid)

    def set_password(self, name: str, password: str) -> None:
        if fault := self._password_fault(password):
            raise InputError(fault, "Choose another.")
        self.ldap.set_password(self.user(name).dn, password)

    def set_details(self, name: str, full_name: str | None, shell: str | None, mail: str | None) -> None:
        entry = self.user(name, "objectClass")
        if mail and _MAY_HAVE_MAIL not in entry.all("objectClass"):
            self.ldap.change(entry.dn, "add", "objectClass", [_MAY_HAVE_MAIL])
        super().set_details(name, full_name, shell, mail)

    def set_locked(self, name: str, locked: bool) -> None:
        self.set_member(name, names.LOCKED, locked)
        if not locked:
            self.ldap.change(self.user(name).dn, "replace", "pwdAccountLockedTime", [])

    def is_member(self, name: str, group: str) -> bool:
        entry = self.group(group)
        return name in entry.all("memberUid") or entry.one("gidNumber") == self.user(name).one("gidNumber")

    def _membership(self, name: str) -> tuple[str, str]:
        self.user(name)
        return "memberUid", name


def random_password() -> str:
    """It has the three kinds of character that AD asks for."""
    letters = base64.b32encode(secrets.token_bytes(10)).decode()
    return f"{letters[:8].lower()}-{letters[8:]}-{secrets.randbelow(10)}"
