"""Choosing the address by which the other hosts reach each one."""

from collections import Counter
from collections.abc import Mapping
from ipaddress import IPv4Interface, IPv4Network

from labslurm.facts.host import HostFacts

HOST_ONLY_INTERFACES = ("docker", "br-", "virbr", "lxcbr", "lxdbr", "cni", "podman", "veth", "flannel")


def choose_addresses(
    facts: Mapping[str, HostFacts], network: IPv4Network | None, recorded: Mapping[str, str]
) -> dict[str, str | None]:
    """None for a host that has no address to offer."""
    uses = Counter(address.ip for host in facts.values() for address in {address for _, address in host.interfaces})
    candidates = {
        name: [
            (interface, address)
            for interface, address in host.interfaces
            if not address.is_loopback
            and (address.ip in network if network else not address.is_link_local and uses[address.ip] == 1)
        ]
        for name, host in facts.items()
    }
    sharing = Counter(net for own in candidates.values() for net in {address.network for _, address in own})
    logins = Counter(
        address.network
        for name, own in candidates.items()
        for _, address in own
        if str(address.ip) == facts[name].ssh_address
    )

    def merit(name: str, interface: str, address: IPv4Interface) -> tuple[int, ...]:
        return (
            str(address.ip) == recorded.get(name),
            not interface.startswith(HOST_ONLY_INTERFACES),
            sharing[address.network],
            logins[address.network],
            str(address.ip) == facts[name].ssh_address,
            interface == facts[name].default_interface,
        )

    return {
        name: str(max(own, key=lambda candidate: merit(name, *candidate))[1].ip) if own else None
        for name, own in candidates.items()
    }


def fast_interface(host: HostFacts, network: IPv4Network | None) -> tuple[str, str] | None:
    """Its interface and address in the fast network."""
    return next(((name, str(it.ip)) for name, it in host.interfaces if network and it.ip in network), None)
