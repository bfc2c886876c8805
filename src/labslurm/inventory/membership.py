"""Which of an inventory's hosts are the cluster, and what each does in it."""

import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from labslurm.config import values
from labslurm.config.model import Groups
from labslurm.config.spelling import plain_group
from labslurm.config.text_file import place
from labslurm.errors import InputError
from labslurm.inventory.model import Connection, Host, Inventory

# For each role, the names that clearly mean it, then in turn those that count only where no earlier one exists.
# `controllers` and `workers` are left out: they often belong to something other than Slurm.
GROUP_NAMES = {
    "controller": (
        (
            "controller",
            "slurm_controller",
            "slurm_controllers",
            "slurm_control",
            "slurm_control_node",
            "slurm_master",
            "slurmservers",
        ),
        ("manager", "headnode"),
        ("control", "control_node", "head_node", "slurm_head", "slurm_server", "slurmctld"),
    ),
    "compute": (
        ("compute", "slurm_compute", "slurm_node", "slurm_nodes", "slurm_workers", "slurmexechosts"),
        ("nodes", "compute_nodes"),
        ("slurm_worker", "slurm_computes", "slurm_compute_nodes", "compute_node", "slurmd"),
    ),
    "login": (("login", "slurm_login"), ("slurm_headnode", "login_nodes")),
}
_RENAME = "Rename it in the inventory, and give its address as ansible_host=ADDRESS."


@dataclass(frozen=True)
class Listing:
    """All that an inventory lists."""

    path: Path
    # Each host with the line that first names it, in the file's order.
    lines: Mapping[str, int | None]
    # Each group with its hosts, those of its children included.
    groups: Mapping[str, frozenset[str]]
    # The file that first names each host, which differs from `path` where that is a folder.
    files: Mapping[str, Path]

    def where(self, host: str) -> str:
        return place(self.files[host], self.lines[host])

    def about(self, host: str) -> str:
        return f"{self.where(host)}: {host}"


def cluster_in(listing: Listing, chosen: Groups) -> Inventory:
    """The cluster, with each host's name standing in for its connection."""
    controller = _controller(listing, _required_group(listing, "controller", chosen.controller))
    compute_group = _required_group(listing, "compute", chosen.compute)
    compute = listing.groups[compute_group]
    login_group = _group_for(listing, "login", chosen.login)
    login = (login_group and listing.groups[login_group]) or frozenset({controller})
    partitions = _partitions(listing, compute_group)
    hosts = {
        name: Host(
            name=name,
            connection=Connection(address=name),
            is_controller=name == controller,
            is_compute=name in compute,
            is_login=name in login,
            partitions=tuple(partition for partition, members in partitions.items() if name in members),
        )
        for name in (controller, *(name for name in listing.lines if name in compute or name in login))
    }
    for host in hosts.values():
        _check_name(listing, host)
    _refuse_twins(listing, hosts, "would both be {} to Slurm", lambda host: host.slurm_name, _RENAME)
    return Inventory(listing.path, hosts, compute_group, frozenset(listing.lines) - frozenset(hosts), tuple(partitions))


def check_distinct_machines(listing: Listing, hosts: Mapping[str, Host]) -> None:
    def machine(host: Host) -> str:
        connection = host.connection
        return "this machine" if connection.local else f"{connection.address} port {connection.port or 22}"

    remedy = "Correct the address; or, if they are one machine, list one name in each of its groups."
    _refuse_twins(listing, hosts, "are both {}", machine, remedy)


def _group_for(listing: Listing, role: str, chosen: str | None) -> str | None:
    if chosen in listing.groups:
        return chosen
    for names in [(plain_group(chosen),)] if chosen else GROUP_NAMES[role]:
        candidates = [group for group in listing.groups if plain_group(group) in names]
        filled = [group for group in candidates if listing.groups[group]]
        if len({listing.groups[group] for group in filled}) > 1:
            raise InputError(
                f"{listing.path}: the {role} group could be {' or '.join(sorted(filled))}, which hold different hosts",
                f"Choose one in labslurm.yml: `groups: {{{role}: {min(filled)}}}`.",
            )
        if candidates:
            return (filled or candidates)[0]
    if chosen:
        raise InputError(
            f"{listing.path}: has no group {chosen}, which labslurm.yml names as groups.{role}{_hint(listing, chosen)}",
            f"Correct groups.{role} in labslurm.yml.",
        )
    return None


def _required_group(listing: Listing, role: str, chosen: str | None) -> str:
    group = _group_for(listing, role, chosen)
    if group is None:
        raise InputError(
            f"{listing.path}: has no {role} group{_hint(listing, role)}",
            f"Add a group named {role}, or name yours in labslurm.yml: `groups: {{{role}: NAME}}`.",
        )
    if not listing.groups[group]:
        raise InputError(
            f"{listing.path}: the {role} group, {group}, has no hosts",
            "List a host in it (in YAML, under `hosts:`). The controller may also compute.",
        )
    return group


def _hint(listing: Listing, wanted: str) -> str:
    groups = sorted(group for group in listing.groups if group not in ("all", "ungrouped"))
    if nearest := difflib.get_close_matches(wanted, groups, n=1, cutoff=0.8):
        return f"; did you mean {nearest[0]}?"
    return f"; its groups are {', '.join(groups[:12])}{', ...' * (len(groups) > 12)}" if groups else ""


def _controller(listing: Listing, group: str) -> str:
    names = [name for name in listing.lines if name in listing.groups[group]]
    for name in names:
        _check_is_a_host(listing, name)
    if len(names) > 1:
        raise InputError(
            f"{listing.where(names[1])}: the controller group, {group}, has {len(names)} hosts "
            f"({', '.join(names[:4])}), but a cluster has one controller",
            "Leave one host in it; or put one in a new group, and name that in labslurm.yml: "
            "`groups: {controller: NAME}`.",
        )
    return names[0]


def _partitions(listing: Listing, compute_group: str) -> dict[str, frozenset[str]]:
    partitions: dict[str, frozenset[str]] = {}
    for group, members in sorted(listing.groups.items()):
        if not plain_group(group).startswith("partition_"):
            continue
        name = group[len("partition_") :]
        try:
            values.partition_name(name)
        except ValueError as error:
            if not members:
                continue
            raise InputError(f"{listing.path}: in the group {group}, `{name}` {error}", "Rename the group.") from None
        if strangers := sorted(members - listing.groups[compute_group]):
            _check_is_a_host(listing, strangers[0])
            raise InputError(
                f"{listing.about(strangers[0])} is in {group} but is not a compute host",
                f"Add it to {compute_group}, or take it out of {group}.",
            )
        partitions[name] = partitions.get(name, frozenset()) | members
    return partitions


def _check_is_a_host(listing: Listing, name: str) -> None:
    """Ansible takes a stray variable for a host. It may be a password, so it is not repeated."""
    if "=" in name:
        raise InputError(
            f"{listing.where(name)}: has a variable where a host should be",
            "Put it after a host's name, or in a [group:vars] section.",
        )


def _check_name(listing: Listing, host: Host) -> None:
    _check_is_a_host(listing, host.name)
    name = host.slurm_name
    if name is None:
        return
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,62}(\.[\w-]+)*\.?", host.name, re.ASCII):
        why = "use up to 63 letters, digits, '-' and '_'"
    elif name.isdigit():
        why = "it is neither an address nor a name with a letter in it"
    elif name.lower() in ("all", "default"):
        why = "Slurm reserves that word"
    else:
        return
    where = listing.where(host.name)
    raise InputError(f"{where}: Slurm cannot take the host name {host.name!a}: {why}", _RENAME)


def _refuse_twins(
    listing: Listing, hosts: Mapping[str, Host], likeness: str, identify: Callable[[Host], str | None], remedy: str
) -> None:
    seen: dict[str, str] = {}
    for name, host in hosts.items():
        identity = identify(host)
        if identity and (twin := seen.setdefault(identity.lower(), name)) != name:
            is_near = listing.files[twin] == listing.files[name]
            there = f"line {listing.lines[twin]}" if is_near else listing.where(twin)
            cause = f"{listing.about(name)} and {twin} ({there}) {likeness.format(identity)}"
            raise InputError(cause, remedy)
