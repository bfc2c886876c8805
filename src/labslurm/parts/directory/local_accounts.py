"""The hosts' own accounts, against each other and against the directory's."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.hostlist import fold

# By host and then by name.
Ids = Mapping[str, Mapping[str, int]]
PEOPLE_IDS = range(1000, 60000)
_MOST_LISTED = 20


def people(uids: Mapping[str, int]) -> dict[str, int]:
    return {name: uid for name, uid in uids.items() if uid in PEOPLE_IDS and name not in ("slurm", "munge")}


def holders(ids: Ids, name: str) -> dict[int, list[str]]:
    """The hosts that have this name, by its number there."""
    found = defaultdict(list)
    for host, numbers in ids.items():
        if name in numbers:
            found[numbers[name]].append(host)
    return dict(found)


def describe(ids: Ids, name: str) -> str:
    return ", ".join(f"{number} on {fold(hosts)}" for number, hosts in holders(ids, name).items())


def _warning(id: str, cause: str, remedy: str, lines: list[str]) -> Iterator[Finding]:
    more = [f"and {len(lines) - _MOST_LISTED} more"] if len(lines) > _MOST_LISTED else []
    if lines:
        yield Finding(id, (), cause, remedy, (*lines[:_MOST_LISTED], *more), "warning")


def check_agreement(uids: Ids, may_be_missing: Collection[str], remedy: str) -> Iterator[Finding]:
    names = sorted({name for on_host in uids.values() for name in people(on_host)})
    differing = [f"{name}: {describe(uids, name)}" for name in names if len(holders(uids, name)) > 1]
    missing = [
        f"{name}: not on {fold(hosts)}"
        for name in names
        if name not in may_be_missing and (hosts := [host for host in uids if name not in uids[host]])
    ]
    cause = "local users have different uids on different hosts, so their jobs would fail or run as someone else"
    yield from _warning("uid-differs", cause, remedy, differing)
    yield from _warning("user-missing", "local users are missing on hosts, where their jobs fail", remedy, missing)


def check_collisions(uids: Ids, directory: Mapping[str, int | None]) -> Iterator[Finding]:
    """An account with the directory's name and uid is the same person. None is a uid that only sssd can tell."""
    owners = {uid: name for name, uid in directory.items()}
    hosts = defaultdict(list)
    for host, on_host in uids.items():
        for name, uid in on_host.items():
            if name in directory and directory[name] != uid and uid in PEOPLE_IDS:
                hosts[f"{name} has the uid {uid}, and {directory[name] or 'another'} in the directory"].append(host)
            elif owners.get(uid, name) != name:
                hosts[f"{name} has the uid {uid}, which is {owners[uid]}'s in the directory"].append(host)
    yield from _warning(
        "account-collides",
        "local accounts collide with the directory's, and win on their hosts",
        "Rename, renumber or delete them with usermod or userdel, and chown their files.",
        [f"{fold(names)}: {text}" for text, names in hosts.items()],
    )
