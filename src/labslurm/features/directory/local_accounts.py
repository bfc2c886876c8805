"""The numbers that a local user or group has on the hosts."""

from collections import defaultdict
from collections.abc import Mapping

from labslurm.hostlist import fold

# By host and then by name.
Ids = Mapping[str, Mapping[str, int]]
PEOPLE_IDS = range(1000, 60000)


def holders(ids: Ids, name: str) -> dict[int, list[str]]:
    """The hosts that have this name, by its number there."""
    found = defaultdict(list)
    for host, numbers in ids.items():
        if name in numbers:
            found[numbers[name]].append(host)
    return dict(found)


def describe(ids: Ids, name: str) -> str:
    return ", ".join(f"{number} on {fold(hosts)}" for number, hosts in holders(ids, name).items())
