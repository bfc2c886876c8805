"""Which local groups can join the managed directory, and with which members."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from labslurm.cluster.ids import PREFERRED
from labslurm.facts.accounts import Accounts
from labslurm.features.directory.local_accounts import PEOPLE_IDS
from labslurm.features.directory.source import EVERYONE, LOCKED
from labslurm.hostlist import fold

# Whatever their gid, their members control the host. In the directory they would control every host.
_PRIVILEGED = ("sudo", "admin", "wheel", "adm", "docker", "lxd", "incus-admin", "libvirt", "microk8s", "disk", "shadow")
Hosts = Mapping[str, Accounts]


@dataclass(frozen=True)
class LocalGroup:
    name: str
    gid: int
    members: tuple[str, ...]
    # For each user whom only some of the hosts that have both put in the group, the hosts that do not.
    disputed: Mapping[str, list[str]]


def is_importable(name: str, hosts: Hosts) -> bool:
    gids = [accounts.gids[name] for accounts in hosts.values() if name in accounts.gids]
    return name not in (*_PRIVILEGED, *PREFERRED, EVERYONE, LOCKED) and all(gid in PEOPLE_IDS for gid in gids)


def _is_extra(accounts: Accounts, group: str, user: str) -> bool:
    """Whether the user is in it by more than their primary gid."""
    is_primary = user in accounts.users and accounts.users[user].gid == accounts.gids.get(group)
    return user in accounts.members.get(group, ()) and not is_primary


def groups_of(users: Collection[str], hosts: Hosts) -> list[str]:
    return sorted(
        {group for it in hosts.values() for group in it.members for user in users if _is_extra(it, group, user)}
    )


def shared_groups(hosts: Hosts) -> list[str]:
    """All that can be imported, but for each user's own."""
    users = {user for accounts in hosts.values() for user in accounts.uids}
    names = {name for accounts in hosts.values() for name in accounts.gids}
    return sorted(name for name in names - users if is_importable(name, hosts))


def local_group(name: str, hosts: Hosts, users: Collection[str]) -> LocalGroup:
    """With those of `users` who are in it. Its gid is the same on all hosts."""
    having = {host: accounts for host, accounts in hosts.items() if name in accounts.gids}
    listed = [user for user in sorted(users) if any(_is_extra(it, name, user) for it in having.values())]
    outside = {
        user: [host for host, it in having.items() if user in it.uids and user not in it.members.get(name, ())]
        for user in listed
    }
    members = tuple(user for user in listed if not outside[user])
    gid = next(iter(having.values())).gids[name]
    return LocalGroup(name, gid, members, {user: where for user, where in outside.items() if where})


def describe_left_out(groups: Collection[LocalGroup], users: Collection[str], hosts: Hosts) -> Iterator[str]:
    """The memberships that `userdel` would still take away."""
    for group in groups:
        for user, where in group.disputed.items():
            yield (
                f"{user} is not in {group.name} on {fold(where)}, and so not in the directory's. "
                f"If they should be, run `labslurm group add-member {group.name} {user}`"
            )
    for user in users:
        if kept := [name for name in groups_of([user], hosts) if not is_importable(name, hosts) and name != "users"]:
            yield (
                f"{user} is in {', '.join(kept)}, which stay each host's own. "
                f"After a `userdel {user}`, put them back there with `gpasswd -a {user} GROUP`"
            )
