"""The directory's users and groups that share a name or a number with a local one."""

import struct
from collections.abc import Collection, Iterable, Iterator

from labslurm.cluster.owners import USERS_GID, Namesakes
from labslurm.facts.accounts import Accounts, Kind
from labslurm.features.directory.ldap import Entry, Ldap, equals
from labslurm.features.directory.source import Source

_PER_SEARCH = 100
# sssd passes over root, and the others own nothing.
_EVERYONES = (0, USERS_GID, 65534)
# sssd's defaults for ldap_idmap_range_min, _size and _max.
_FIRST, _SLICE, _SLICES = 200_000, 200_000, 10_000


def find_namesakes(ldap: Ldap, source: Source, hosts: Iterable[Accounts], also: Collection[int] = ()) -> Namesakes:
    """`also` has more numbers to ask for."""
    hosts = list(hosts)
    uids, gids = ({it for host in hosts for it in host.ids(kind).items()} for kind in ("uid", "gid"))
    numbers = {number for _, number in (*uids, *gids)}.union(also)
    users = list(_search(ldap, source, "uid", {name for name, _ in uids}, numbers))
    groups = list(_search(ldap, source, "gid", {name for name, _ in gids}, numbers))
    named = {number for _, number, _ in groups}
    # A user's own group often has no entry.
    own = [it for it in users if it[1] is not None and it[1] == it[2].number("gidNumber") and it[1] not in named]
    return {"uid": {name: it for name, it, _ in users}, "gid": {name: it for name, it, _ in (*own, *groups)}}


def _search(
    ldap: Ldap, source: Source, kind: Kind, names: Collection[str], numbers: Collection[int]
) -> Iterator[tuple[str, int | None, Entry]]:
    is_one, naming = (source.is_user, source.user_name) if kind == "uid" else (source.is_group, source.group_name)
    mapped, lowest = source.config.ids == "mapped", source.config.sssd.get("min_id") or ""
    tests = [equals(naming, name) for name in sorted(names)]
    tests += [] if mapped else [equals(f"{kind}Number", number) for number in sorted(numbers)]
    for at in range(0, len(tests), _PER_SEARCH):
        alike = f"(&{is_one}(|{''.join(tests[at : at + _PER_SEARCH])}))"
        for entry in ldap.search(alike, naming, "uidNumber", "gidNumber", "objectSid"):
            name = entry.one(naming).lower() if source.kind == "ad" else entry.one(naming)
            sid = entry.raw.get("objectsid", [b""])[0] if mapped else b""
            number = mapped_id(sid) if mapped else entry.number(f"{kind}Number")
            if number is None or number in _EVERYONES or (lowest.isdecimal() and number < int(lowest)):
                continue
            is_tuned = mapped and any(key.startswith("ldap_idmap") for key in source.config.sssd)
            yield name, None if is_tuned else number, entry


def mapped_id(sid: bytes) -> int | None:
    """The id that sssd derives from a SID, needed before any host has sssd. AD's built-in groups get none."""
    if len(sid) != 28:
        return None
    *authorities, rid = map(int, struct.unpack("<5I", sid[8:]))
    domain, offset = "-".join(["S-1-5", *map(str, authorities)]), rid % _SLICE
    name = domain if rid < _SLICE else f"{domain}-{rid - offset}"
    return _FIRST + _murmur3(name.encode(), 0xDEADBEEF) % _SLICES * _SLICE + offset


def _murmur3(data: bytes, state: int) -> int:
    def times(one: int, other: int) -> int:
        return one * other % 2**32

    def rotated(word: int, bits: int) -> int:
        return (word << bits | word >> (32 - bits)) % 2**32

    for at in range(0, len(data), 4):
        block = data[at : at + 4]
        state ^= times(rotated(times(int.from_bytes(block, "little"), 0xCC9E2D51), 15), 0x1B873593)
        if len(block) == 4:
            state = (rotated(state, 13) * 5 + 0xE6546B64) % 2**32
    state ^= len(data)
    state = times(state ^ state >> 16, 0x85EBCA6B)
    state = times(state ^ state >> 13, 0xC2B2AE35)
    return state ^ state >> 16
