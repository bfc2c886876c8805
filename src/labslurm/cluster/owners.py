"""Whose each uid and gid is, across the hosts and a directory.

A job carries the numbers that its user has on another host, so a number must mean the same owner everywhere.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from labslurm.cluster.ids import PREFERRED
from labslurm.facts.accounts import Accounts, Kind

# A directory's ids by name. None is one that only its sssd can tell.
Namesakes = Mapping[Kind, Mapping[str, int | None]]
USERS_GID = 100
# The expiry of an account that is there only to run jobs, in days since 1970. `user lock` sets 1.
JOBS_ONLY_EXPIRY = 2
_RESERVED = range(60000, 65536)
# Where other systems begin to number people, and which Debian's services seldom reach.
_OLD_PEOPLE = range(500, 900)
# Their members can become root, and so can read the munge key and be anyone.
_ROOT_GROUPS = ("sudo", "admin", "docker", "lxd")


def _is_human(number: int) -> bool:
    return 1000 <= number < 2**32 - 2 and number not in _RESERVED


def human_users(accounts: Accounts) -> dict[str, int]:
    def is_old_person(name: str, uid: int) -> bool:
        user = accounts.users.get(name)
        return uid in _OLD_PEOPLE and user is not None and user.has_shell and user.home.startswith("/home/")

    everyone = {name: uid for name, uid in accounts.uids.items() if name not in PREFERRED}
    return {name: uid for name, uid in everyone.items() if _is_human(uid) or is_old_person(name, uid)}


def human_groups(accounts: Accounts, login: str | None, directory: Mapping[str, int | None]) -> dict[str, int]:
    """The groups that a job can carry to another host, and those of a service that are in a directory's way."""
    persons = human_users(accounts).keys()
    ordinary = persons - {login, *(name for group in _ROOT_GROUPS for name in accounts.members.get(group, ()))}
    in_directory = set(directory.values())

    def counts(name: str, gid: int) -> bool:
        if USERS_GID < gid < 1000:
            in_the_way = gid in in_directory and directory.get(name) != gid
            return in_the_way or name in persons or bool(ordinary & accounts.members.get(name, frozenset()))
        return _is_human(gid)

    return {name: gid for name, gid in accounts.gids.items() if name not in PREFERRED and counts(name, gid)}


@dataclass(frozen=True)
class Lab:
    hosts: Mapping[str, Accounts]  # the controller first
    logins: Mapping[str, str]
    namesakes: Namesakes = field(default_factory=dict)
    # The names that each host knows from a directory.
    known: Mapping[str, Collection[str]] = field(default_factory=dict)


def missing_users(lab: Lab) -> dict[str, list[str]]:
    """The hosts that each person lacks an account on."""
    names = {
        name
        for accounts in lab.hosts.values()
        for name in human_users(accounts)
        if name not in accounts.users or accounts.users[name].has_shell
    }
    lacking = {
        name: [host for host, it in lab.hosts.items() if name not in it.uids and name not in lab.known.get(host, ())]
        for name in sorted(names - set(lab.logins.values()))
    }
    return {name: hosts for name, hosts in lacking.items() if hosts}


@dataclass(frozen=True)
class Copy:
    """One host's entry for a user or group."""

    host: str
    name: str
    number: int
    movable: bool  # A service's number is its own business, but is taken all the same.


@dataclass(frozen=True)
class Owners:
    kind: Kind
    copies: tuple[Copy, ...]
    directory: Mapping[str, int | None]
    aliases: Mapping[str, str]

    def of(self, name: str) -> str:
        """One name for all the names of an owner."""
        return self.aliases.get(name, name)

    def movable(self) -> dict[str, list[Copy]]:
        found = defaultdict(list)
        for copy in self.copies:
            if copy.movable:
                found[self.of(copy.name)].append(copy)
        return dict(sorted(found.items()))

    def by_number(self) -> dict[int, list[Copy]]:
        found = defaultdict(list)
        for copy in self.copies:
            found[copy.number].append(copy)
        return dict(sorted(found.items()))


def owners_of(kind: Kind, hosts: Mapping[str, Accounts], logins: Mapping[str, str], namesakes: Namesakes) -> Owners:
    """`logins` has the account that labslurm logs in with on each host."""
    directory = namesakes.get(kind, {})
    copies: list[Copy] = []
    for host, accounts in hosts.items():
        theirs = human_users(accounts) if kind == "uid" else human_groups(accounts, logins.get(host), directory)
        services = {number for name, number in accounts.ids(kind).items() if name not in theirs}
        copies += [Copy(host, name, number, number not in services) for name, number in accounts.ids(kind).items()]
    return Owners(kind, tuple(copies), directory, _joined(_same_owner(copies, logins, directory)))


def _same_owner(
    copies: list[Copy], logins: Mapping[str, str], directory: Mapping[str, int | None]
) -> Iterator[set[str]]:
    """Names that one host or the directory gives the same number, and the administrator's names for theirs."""
    not_only_login = {copy.name for copy in copies if logins.get(copy.host) != copy.name}
    on_a_host, administrators, listed = defaultdict(set), defaultdict(set), defaultdict(set)
    for copy in copies:
        if copy.movable:
            on_a_host[copy.host, copy.number].add(copy.name)
            if copy.name not in not_only_login and copy.name not in directory:
                administrators[copy.number].add(copy.name)
    for name, number in directory.items():
        listed[name if number is None else number].add(name)
    return (names for table in (on_a_host, administrators, listed) for names in table.values() if len(names) > 1)


def _joined(sets: Iterable[set[str]]) -> dict[str, str]:
    joined: dict[str, set[str]] = {}
    for names in sets:
        whole = names.union(*(joined.get(name, ()) for name in names))
        joined.update(dict.fromkeys(whole, whole))
    return {name: min(whole) for name, whole in joined.items()}
