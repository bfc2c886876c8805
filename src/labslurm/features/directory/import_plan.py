"""Which local accounts can join the managed directory as they are, and what would settle the others."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from labslurm.cluster.owners import JOBS_ONLY_EXPIRY
from labslurm.facts.accounts import Accounts
from labslurm.features.directory.local_accounts import PEOPLE_IDS, describe, holders
from labslurm.features.directory.source import FIRST_ID

DIRECTORY = "directory"  # It takes part like a host, but is never the one to give way.
NO_LOGIN = "/usr/sbin/nologin"
_USERS_GID = 100


@dataclass(frozen=True)
class LocalUser:
    name: str
    uid: int
    gid: int
    group: str
    full_name: str
    home: str
    shell: str
    password_hash: str = field(repr=False)  # Empty if no password opens the account.
    changed: int
    locked: bool

    @property
    def closed(self) -> bool:
        """As `user remove` leaves it."""
        return self.locked and self.shell == NO_LOGIN


def parse_users(passwd: str, shadow: str, gids: Mapping[str, int], today: int) -> dict[str, LocalUser]:
    secret = {fields[0]: fields for line in shadow.splitlines() if len(fields := line.split(":")) == 9}
    groups = {gid: name for name, gid in reversed(list(gids.items()))}
    users: dict[str, LocalUser] = {}
    for fields in (line.split(":") for line in passwd.splitlines() if not line.startswith(("#", "+", "-"))):
        if len(fields) == 7 and fields[2].isdecimal() and fields[3].isdecimal() and int(fields[2]) in PEOPLE_IDS:
            name, _, uid, gid, gecos, home, shell = fields
            _, hashed, changed, *_, expires, _ = secret.get(name, [""] * 9)
            expiry = int(expires) if expires.isdecimal() else 0
            user = LocalUser(
                *(name, int(uid), int(gid), groups.get(int(gid), name), gecos.partition(",")[0], home, shell),
                password_hash=hashed if hashed.startswith("$") else "",
                changed=int(changed) if changed.isdecimal() else 0,
                locked=hashed.startswith("!$") or (0 < expiry <= today and expiry != JOBS_ONLY_EXPIRY),
            )
            users.setdefault(name, user)
    return users


def conflicts(
    copies: Mapping[str, Sequence[LocalUser]], accounts: Mapping[str, Accounts], more_groups: Iterable[str] = ()
) -> list[str]:
    """Lines that tell each conflict, with the commands that would settle it. `copies` has each user from every host."""
    uids = {host: dict(each.uids) for host, each in accounts.items()}
    gids = {host: dict(each.gids) for host, each in accounts.items()}
    lines: list[str] = []
    for name, users in copies.items():
        lines += _validate(name, "uid", uids)
        if len(groups := sorted({user.group for user in users})) > 1:
            lines += [f"# {name}: the primary group differs; run this on each host", f"usermod -g {groups[0]} {name}"]
        elif users[0].gid not in PEOPLE_IDS and users[0].gid != _USERS_GID:
            lines += [f"# {name}: the primary group {groups[0]} is the system's", f"usermod -g users {name}"]
        else:
            lines += _validate(groups[0], "gid", gids)
    for name in more_groups:
        lines += _validate(name, "gid", gids)
    return lines


def _validate(name: str, kind: str, ids: dict[str, dict[str, int]]) -> Iterator[str]:
    """Updates `ids` as the commands would, so that later advice does not collide with this."""
    held = holders(ids, name)
    others = {number: (other, host) for host, on in ids.items() for other, number in on.items() if other != name}
    if not held or (len(held) == 1 and not held.keys() & others.keys()):
        return
    votes = Counter({number: len(hosts) + (len(ids) if DIRECTORY in hosts else 0) for number, hosts in held.items()})
    candidates = (number for numbers in (dict(votes.most_common()), count(FIRST_ID)) for number in numbers)
    target = next(number for number in candidates if number not in others)
    clashes = "".join(f"; {n} is {others[n][0]}'s on {others[n][1]}" for n in held if n in others)
    yield f"# {name}: the {kind} is {describe(ids, name)}{clashes}"
    tool, test, chown = ("usermod -u", "-uid", "") if kind == "uid" else ("groupmod -g", "-gid", ":")
    for old, hosts in held.items():
        for host in hosts if old != target else ():
            yield f"# on {host}:"
            yield f"{tool} {target} {shlex.quote(name)}"
            yield f"find / /home -xdev {test} {old} -exec chown -h {chown}{target} {{}} +"
            ids[host][name] = target
