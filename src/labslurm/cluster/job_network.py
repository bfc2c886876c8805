"""Which hosts may reach the ports that a job's processes open on a node."""

from collections import Counter
from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Interface

from pydantic import Field

from labslurm.cluster.addresses import HOST_ONLY_INTERFACES
from labslurm.cluster.record import Record, Stored
from labslurm.facts.host import HostFacts

PART = "job_network"
# NCCL and gloo take ephemeral ports, Open MPI counts up from 1024, and a launcher's own is anywhere between.
JOB_PORTS = "1024-65535"


class JobNetwork(Stored):
    # Each node's further addresses, since NCCL and MPI choose an interface for themselves.
    addresses: dict[str, tuple[IPv4Address, ...]] = Field(default_factory=dict)


def job_peers(record: Record, name: str, facts: HostFacts) -> list[str]:
    """The addresses that a node admits: the other nodes', on the cluster's network and on any other that it shares."""
    if name not in record.nodes:
        return []
    further, own = _stored(record), _shareable(facts)
    peers = []
    for other in record.nodes:
        if other != name:
            near = (address for address in further.get(other, ()) if any(address in it.network for it in own))
            peers += [record.hosts[other].address, *map(str, near)]
    return peers


def with_further_addresses(record: Record, facts: Mapping[str, HostFacts]) -> Record:
    """A node that is away keeps those that it had. With no firewall on any node, none are kept."""
    nodes = record.nodes
    present = {name: _shareable(facts[name]) for name in nodes if name in facts}
    further = {name: addresses for name, addresses in _stored(record).items() if name in nodes}
    if further or any(facts[name].firewall for name in present):
        uses = Counter(it.ip for own in present.values() for it in own)
        for name, own in present.items():
            found = (it.ip for it in own if uses[it.ip] == 1 and str(it.ip) != record.hosts[name].address)
            further[name] = tuple(sorted(found))
    parts = {part: kept for part, kept in record.parts.items() if part != PART}
    if further := {name: addresses for name, addresses in further.items() if addresses}:
        parts[PART] = JobNetwork(addresses=further).model_dump(mode="json")
    return record.but(parts=parts)


def _stored(record: Record) -> dict[str, tuple[IPv4Address, ...]]:
    return JobNetwork.model_validate(record.parts.get(PART, {})).addresses


def _shareable(facts: HostFacts) -> set[IPv4Interface]:
    return {
        address
        for interface, address in facts.interfaces
        if not (address.is_loopback or address.is_link_local or interface.startswith(HOST_ONLY_INTERFACES))
    }
