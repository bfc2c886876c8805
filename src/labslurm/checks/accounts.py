"""Whether each uid and gid means the same owner on every host, and in the directory."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from labslurm.checks.finding import Finding
from labslurm.cluster.owners import Copy, Namesakes, Owners, owners_of
from labslurm.facts.accounts import KINDS, Accounts
from labslurm.hostlist import fold

ALIGN = "Run `labslurm user align`."
_CAUSES = {
    "uid-differs": "users have different uids on different hosts, so their jobs would not run as them",
    "uids-differ": "a uid is different users' on different hosts, so one's jobs would own the other's files",
    "gids-differ": "groups' gids differ between hosts, so a job would open another group's files",
    "account-collides": "local accounts collide with the directory's, so one's jobs would own another's files",
    "align-interrupted": "`labslurm user align` was interrupted, and the users that it renumbers cannot log in",
}
CONFLICTS = frozenset(_CAUSES)
BETWEEN_HOSTS = CONFLICTS - {"account-collides"}
_MOST_LISTED = 20


@dataclass(frozen=True)
class _Conflict:
    id: str
    text: str
    hosts: frozenset[str]  # those that are the odd ones out
    about: frozenset[tuple[str, str, int]]  # to tell a private group that only repeats its user's conflict


def listed(lines: list[str]) -> tuple[str, ...]:
    return (*lines[:_MOST_LISTED], *([f"and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []))


def check_accounts(hosts: Mapping[str, Accounts], logins: Mapping[str, str], namesakes: Namesakes) -> Iterator[Finding]:
    users, groups = (list(_conflicts(owners_of(kind, hosts, logins, namesakes))) for kind in KINDS)
    told = {conflict.about for conflict in users}
    conflicts = [*users, *(conflict for conflict in groups if conflict.about not in told)]
    for id, cause in _CAUSES.items():
        if found := [conflict for conflict in conflicts if conflict.id == id]:
            odd = tuple(host for host in hosts if any(host in conflict.hosts for conflict in found))
            yield Finding(id, odd, cause, ALIGN, listed([conflict.text for conflict in found]))
    if unfinished := tuple(host for host, accounts in hosts.items() if accounts.aligning):
        yield Finding("align-interrupted", unfinished, _CAUSES["align-interrupted"], ALIGN)


def _conflicts(owners: Owners) -> Iterator[_Conflict]:
    is_user = owners.kind == "uid"
    for owner, copies in owners.movable().items():
        if len({copy.number for copy in copies}) > 1:
            subject = owner if is_user else f"the group {owner}"
            yield _between("uid-differs" if is_user else "gids-differ", subject, {it: it.number for it in copies})
    for number, copies in owners.by_number().items():
        names = {copy: owners.of(copy.name) for copy in copies}
        if any(copy.movable for copy in copies) and len(set(names.values())) > 1:
            yield _between("uids-differ" if is_user else "gids-differ", f"{owners.kind} {number}", names)
    yield from _with_directory(owners)


def _between(id: str, subject: str, values: Mapping[Copy, object]) -> _Conflict:
    places: dict[object, set[str]] = defaultdict(set)
    for copy, value in values.items():
        places[value].add(copy.host)
    [(usual, _)] = Counter(values.values()).most_common(1)
    text = f"{subject} is " + " and ".join(f"{value} on {fold(hosts)}" for value, hosts in places.items())
    return _Conflict(id, text, frozenset(it.host for it, value in values.items() if value != usual), _about(values))


def _with_directory(owners: Owners) -> Iterator[_Conflict]:
    """An account with the directory's name and number is the same owner."""
    directory, kind = owners.directory, owners.kind
    holders = {number: name for name, number in directory.items()}
    found = defaultdict(list)
    for copy in owners.copies:
        has = f"{'' if kind == 'uid' else 'the group '}{copy.name} has the {kind} {copy.number}"
        if copy.movable and directory.get(copy.name, copy.number) != copy.number:
            found[f"{has}, and {directory[copy.name] or 'another'} in the directory"].append(copy)
        elif owners.of(holders.get(copy.number, copy.name)) != owners.of(copy.name):
            found[f"{has}, which is {holders[copy.number]}'s in the directory"].append(copy)
    for text, copies in found.items():
        hosts = frozenset(copy.host for copy in copies)
        yield _Conflict("account-collides", f"{fold(hosts)}: {text}", hosts, _about(copies))


def _about(copies: Iterable[Copy]) -> frozenset[tuple[str, str, int]]:
    return frozenset((copy.host, copy.name, copy.number) for copy in copies)
