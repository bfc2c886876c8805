"""Users and groups, from the formats of /etc/passwd and /etc/group."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Accounts:
    uids: dict[str, int]
    gids: dict[str, int]


def parse_ids(text: str) -> dict[str, int]:
    """The id of each name. As in the C library, the first line for a name counts."""
    ids: dict[str, int] = {}
    for line in text.split("\n"):
        fields = line.split(":")
        if len(fields) >= 3 and not line.startswith(("#", "+", "-")) and re.fullmatch("[0-9]{1,10}", fields[2]):
            ids.setdefault(fields[0], int(fields[2]))
    return ids
