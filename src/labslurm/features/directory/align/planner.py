"""The fewest renumberings and new accounts after which the hosts agree. Nothing here reaches a host."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

from labslurm.cluster.owners import USERS_GID, Copy, Lab, Owners, human_users, missing_users, owners_of
from labslurm.facts.accounts import KINDS, Kind
from labslurm.features.directory.align.matching import best_matching
from labslurm.features.directory.align.work import Move, NewAccount, Work, after
from labslurm.features.directory.source import FIRST_ID
from labslurm.hostlist import fold

# What it costs to renumber one account. A caller's reluctance below it only breaks ties.
RENUMBERING = 10**12
_LIKE_ITS_USER = 10**3
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,31}\$?")
_HOME = re.compile(r"(/[^/.\0][^/\0]*)+/?")
Reluctance = Callable[[Kind, Copy], int]


@dataclass(frozen=True)
class Alignment:
    work: Mapping[str, Work]
    # What no renumbering can fix, each with what would.
    obstacles: tuple[str, ...] = ()


def plan_alignment(lab: Lab, reluctance: Reluctance = lambda *_: 0, add_missing: bool = True) -> Alignment:
    moves: dict[str, list[Move]] = {host: [] for host in lab.hosts}
    obstacles: dict[str, None] = {}
    unused, fresh, uids, unsettled = _unused_numbers(lab), dict[str, int](), dict[str, int](), set[str]()
    for kind in KINDS:
        owners = owners_of(kind, lab.hosts, lab.logins, lab.namesakes)
        stuck = dict(_stuck(owners))
        obstacles |= dict.fromkeys([*stuck.values(), *_services_in_the_way(owners)])
        numbers = _kept_numbers(owners, stuck.keys(), reluctance, uids)
        for owner, copies in owners.movable().items():
            if owner in stuck:
                unsettled |= {copy.name for copy in copies}
                continue
            if owner not in numbers:
                # A user and their own group share a new number.
                numbers[owner] = fresh[owner] = fresh.get(owner) or next(unused)
            for copy in copies:
                if copy.number != numbers[owner]:
                    moves[copy.host].append(Move(kind, copy.name, copy.number, numbers[owner]))
        uids = numbers
    hosts = {host: after(accounts, Work(tuple(moves[host]))) for host, accounts in lab.hosts.items()}
    new = _new_accounts(replace(lab, hosts=hosts), unsettled) if add_missing else {}
    work = {host: Work(tuple(moves[host]), tuple(new.get(host, ()))) for host in lab.hosts}
    return Alignment({host: it for host, it in work.items() if it}, tuple(obstacles))


def _unused_numbers(lab: Lab) -> Iterator[int]:
    """Above those in use, since a gap may be a deleted user's, and below the managed directory's."""
    tables = [*(accounts.ids(kind) for accounts in lab.hosts.values() for kind in KINDS), *lab.namesakes.values()]
    taken = {number for table in tables for number in table.values() if number is not None}
    taken |= {user.gid for accounts in lab.hosts.values() for user in accounts.users.values()}
    highest = max([999, *(number for number in taken if number < FIRST_ID)])
    return (number for number in chain(range(highest + 1, FIRST_ID), range(1000, highest)) if number not in taken)


def _in_directory(owners: Owners) -> dict[str, set[int | None]]:
    found: dict[str, set[int | None]] = {}
    for name, number in owners.directory.items():
        found.setdefault(owners.of(name), set()).add(number)
    return found


def _stuck(owners: Owners) -> Iterator[tuple[str, str]]:
    listed, kind = _in_directory(owners), owners.kind
    tool = "usermod" if kind == "uid" else "groupmod"
    for owner, copies in owners.movable().items():
        numbers = listed.get(owner, set())
        per_host = Counter(host for host, _ in {(copy.host, copy.number) for copy in copies})
        if None in numbers:
            rename = f"{tool} {'-l' if kind == 'uid' else '-n'} {owner}-local {owner}"
            hosts = fold({copy.host for copy in copies})
            yield owner, f"{owner} is also in the directory, whose {kind} is not known yet: run `{rename}` on {hosts}"
        elif len(numbers) > 1 or max(per_host.values()) > 1:
            names = " and ".join(sorted(name for name in owners.aliases if owners.of(name) == owner))
            yield owner, f"{names} share a {kind} in one place and not in another: part them there with {tool}"


def _services_in_the_way(owners: Owners) -> Iterator[str]:
    holders = {number: name for name, number in owners.directory.items() if number is not None}
    for copy in owners.copies:
        if not copy.movable and owners.of(holders.get(copy.number, copy.name)) != owners.of(copy.name):
            yield (
                f"the directory's {holders[copy.number]} has the {owners.kind} {copy.number} of the system's "
                f"{copy.name}: have it changed in the directory, or hide it with `directory.sssd: {{min_id: 1000}}`"
            )


def _kept_numbers(
    owners: Owners, stuck: Collection[str], reluctance: Reluctance, uids: Mapping[str, int]
) -> dict[str, int]:
    """The directory never gives way. Owners who are left out need an unused number."""
    listed = {owner: numbers for owner, numbers in _in_directory(owners).items() if owner not in stuck}
    numbers = {owner: number for owner, (number, *_) in listed.items() if number is not None}
    barred: dict[int, set[str]] = {}
    for copy in owners.copies:
        if not copy.movable or owners.of(copy.name) in stuck:
            barred.setdefault(copy.number, set()).add(owners.of(copy.name))
    taken = set(owners.directory.values())
    weights: dict[str, dict[int, int]] = {}
    for owner, copies in owners.movable().items():
        if owner not in numbers and owner not in stuck:
            gains = weights.setdefault(owner, {})
            for copy in {copy.host: copy for copy in copies}.values():
                if copy.number not in taken and barred.get(copy.number, set()) <= {owner}:
                    bonus = _LIKE_ITS_USER if uids.get(owner) == copy.number else 0
                    gains[copy.number] = gains.get(copy.number, bonus) + RENUMBERING + reluctance(owners.kind, copy)
    return numbers | best_matching(weights)


def _new_accounts(lab: Lab, unsettled: Collection[str]) -> dict[str, list[NewAccount]]:
    """`lab` is as the renumberings leave it."""
    new: dict[str, list[NewAccount]] = {}
    groups = owners_of("gid", lab.hosts, lab.logins, lab.namesakes)
    settled = [copy for copy in groups.copies if copy.movable and copy.name not in unsettled]
    for name, lacking in missing_users(lab).items():
        origin, model = next((host, it) for host, it in lab.hosts.items() if name in human_users(it))
        user, uid = model.users.get(name), model.uids[name]
        if user is None or name in unsettled or not _NAME.fullmatch(name):
            continue
        own = [copy.name for copy in settled if (copy.host, copy.number) == (origin, user.gid)]
        group = own[0] if own and (user.gid >= 1000 or own[0] == name) and _NAME.fullmatch(own[0]) else None
        home = user.home if _HOME.fullmatch(user.home) else f"/home/{name}"
        for host in lacking:
            there, made = lab.hosts[host], new.setdefault(host, [])
            if uid in there.uids.values() or any(other.uid == uid for other in made):
                continue  # The host knows them by another name.
            free = group not in there.gids and user.gid not in there.gids.values()
            if group is not None and (free or there.gids.get(group) == user.gid):
                made.append(NewAccount(name, uid, group, replace(user, home=home)))
            else:
                # A service's group would give them more on this host than they had.
                made.append(NewAccount(name, uid, "users", replace(user, gid=USERS_GID, home=home)))
    return new
