"""Choosing the ids of the service accounts."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from labslurm.cluster.record import AccountIds
from labslurm.errors import LabslurmError
from labslurm.facts.accounts import Accounts

PREFERRED = {"munge": 991, "slurm": 990}
# systemd and useradd hand out ids from 999 down and Debian's packages from 100 up, so the middle stays free longest.
_FALLBACK = (*range(600, 990), *range(599, 99, -1))


def choose_ids(hosts: Mapping[str, Accounts], fixed: Mapping[str, AccountIds]) -> dict[str, AccountIds]:
    chosen = dict(fixed)
    for name in PREFERRED:
        if name not in chosen:
            chosen[name] = _choose(name, hosts.values(), chosen.values())
    return {name: chosen[name] for name in PREFERRED}


def holders(name: str, ids: AccountIds, accounts: Accounts) -> list[str]:
    """The other accounts that have these ids."""
    return [
        f"{kind} {wanted} is {other}'s"
        for kind, table, wanted in (("uid", accounts.uids, ids.uid), ("gid", accounts.gids, ids.gid))
        for other, number in table.items()
        if number == wanted and other != name
    ]


def differs(name: str, ids: AccountIds, accounts: Accounts) -> bool:
    return accounts.uids.get(name, ids.uid) != ids.uid or accounts.gids.get(name, ids.gid) != ids.gid


def _choose(name: str, hosts: Collection[Accounts], taken: Collection[AccountIds]) -> AccountIds:
    for ids in _candidates(name, hosts):
        clashes = any(ids.uid == other.uid or ids.gid == other.gid for other in taken)
        if not clashes and not any(holders(name, ids, accounts) for accounts in hosts):
            return ids
    raise LabslurmError(f"no system id is free on all hosts for {name}", f"Name a free one as ids.{name}.")


def _candidates(name: str, hosts: Collection[Accounts]) -> Iterator[AccountIds]:
    existing = Counter(
        (accounts.uids.get(name) or accounts.gids[name], accounts.gids.get(name) or accounts.uids[name])
        for accounts in hosts
        if accounts.uids.get(name) or accounts.gids.get(name)
    )
    yield from (AccountIds(uid=uid, gid=gid) for (uid, gid), _ in existing.most_common())
    yield from (AccountIds(uid=number, gid=number) for number in (PREFERRED[name], *_FALLBACK))
