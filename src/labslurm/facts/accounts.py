"""Users and groups, from the formats of /etc/passwd and /etc/group."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["uid", "gid"]
KINDS: tuple[Kind, Kind] = ("uid", "gid")
# It is there while `labslurm user align` has unfinished work on a host.
ALIGN_JOURNAL = "/var/lib/labslurm/align.json"


@dataclass(frozen=True)
class User:
    gid: int
    comment: str
    home: str
    shell: str

    @property
    def has_shell(self) -> bool:
        return self.shell.rpartition("/")[2] not in ("nologin", "false")


@dataclass(frozen=True)
class Accounts:
    uids: dict[str, int]
    gids: dict[str, int]
    users: Mapping[str, User] = field(default_factory=dict)
    # By group, with the users whose primary group it is.
    members: Mapping[str, frozenset[str]] = field(default_factory=dict)
    aligning: bool = False

    def ids(self, kind: Kind) -> dict[str, int]:
        return self.uids if kind == "uid" else self.gids


def _is_id(text: str) -> bool:
    return re.fullmatch("[0-9]{1,10}", text) is not None


def _entries(text: str) -> Iterator[list[str]]:
    """As in the C library, the first line for a name counts."""
    seen = set()
    for line in text.split("\n"):
        fields = line.split(":")
        if len(fields) >= 3 and not line.startswith(("#", "+", "-")) and _is_id(fields[2]) and fields[0] not in seen:
            seen.add(fields[0])
            yield fields


def parse_ids(text: str) -> dict[str, int]:
    """The id of each name."""
    return {fields[0]: int(fields[2]) for fields in _entries(text)}


def parse_accounts(passwd: str, group: str, aligning: bool = False) -> Accounts:
    users = {
        fields[0]: User(int(fields[3]), fields[4], fields[5], fields[6])
        for fields in _entries(passwd)
        if len(fields) == 7 and _is_id(fields[3])
    }
    by_gid: dict[int, list[str]] = {}
    for name, user in users.items():
        by_gid.setdefault(user.gid, []).append(name)
    members = {
        name: frozenset([*filter(None, "".join(rest[:1]).split(",")), *by_gid.get(int(gid), ())])
        for name, _, gid, *rest in _entries(group)
    }
    return Accounts(parse_ids(passwd), parse_ids(group), users, members, aligning)
