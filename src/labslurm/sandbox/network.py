"""A sandbox's private bridge. Links are named after the sandbox, so they too can be found with no record."""

import hashlib
import json
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

from labslurm.errors import LabslurmError
from labslurm.sandbox.system import run

_POOLS = ("10.213.0.0/16", "172.29.0.0/16", "192.168.128.0/17")


def bridge_name(sandbox: str) -> str:
    # A link's name has 15 characters at most.
    return "lsb" + hashlib.sha256(sandbox.encode()).hexdigest()[:8]


def port_name(sandbox: str, address: str) -> str:
    return f"{bridge_name(sandbox)}-{IPv4Address(address).packed[-1]}"


def mac_address(address: str) -> str:
    """The same at every boot, so that the neighbours' ARP caches stay right."""
    return "02:53:" + IPv4Address(address).packed.hex(":")


def routed_networks() -> list[IPv4Network]:
    routes = json.loads(run("ip", "-json", "-4", "route", "show", "table", "all"))
    networks = [IPv4Network(route["dst"], strict=False) for route in routes if route["dst"] != "default"]
    # A VPN's two half-of-everything routes are a default route by another name.
    return [network for network in networks if network.prefixlen > 1]


def free_subnet(sandbox: str, taken: Iterable[IPv4Network]) -> str:
    taken = list(taken)
    for pool in _POOLS:
        subnets = IPv4Network(pool).subnets(new_prefix=24)
        if free := [subnet for subnet in subnets if not any(subnet.overlaps(other) for other in taken)]:
            # Spread by name, so that a new sandbox rarely inherits connections meant for another.
            return str(free[hashlib.sha256(sandbox.encode()).digest()[0] % len(free)])
    raise LabslurmError(
        f"This machine's routes cover all of {', '.join(_POOLS)}.",
        "Disconnect the VPN that claims them (see `ip route`), or use another machine.",
    )


def ensure_bridge(sandbox: str, address: str) -> None:
    bridge = bridge_name(sandbox)
    if bridge not in _links():
        subnet = IPv4Network(f"{address}/24", strict=False)
        if any(subnet.overlaps(network) for network in routed_networks()):
            raise LabslurmError(
                f"This machine now has another route into {subnet}, the subnet of sandbox {sandbox}.",
                f"Remove that route, or start afresh after: sudo labslurm sandbox down --name {sandbox}",
            )
        run("ip", "link", "add", bridge, "address", mac_address(address), "type", "bridge")
    # On this link only: a machine that routes for others must not route for the hosts, nor take routes from them.
    Path(f"/proc/sys/net/ipv4/conf/{bridge}/forwarding").write_text("0")
    if (ipv6 := Path(f"/proc/sys/net/ipv6/conf/{bridge}/disable_ipv6")).exists():
        ipv6.write_text("1")
    run("ip", "address", "replace", f"{address}/24", "dev", bridge)
    run("ip", "link", "set", bridge, "up")


def reaches(pid: int, address: str, port: int) -> bool:
    """Whether a connection can be opened from the network of this process."""
    attempt = ["timeout", "5", "bash", "-c", f": </dev/tcp/{address}/{port} && echo open"]
    return bool(run("nsenter", f"--target={pid}", "--net", *attempt, check=False))


def remove_link(link: str) -> None:
    # It may be gone already, or be going with its host's namespace.
    run("ip", "link", "delete", link, check=False)


def remove_links(sandbox: str) -> None:
    for link in _links():
        if link.startswith(bridge_name(sandbox)):
            remove_link(link)


def _links() -> list[str]:
    return [link["ifname"] for link in json.loads(run("ip", "-json", "link", "show"))]
