"""The addresses from which the cluster's hosts reach the managed directory, which answers no others."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Address

from pydantic import TypeAdapter, ValidationError

from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.plan.situation import Situation
from labslurm.transport.session import Session

_BY_HOST = TypeAdapter(dict[str, IPv4Address])


def _kept(record: Record) -> dict[str, str]:
    try:
        found = _BY_HOST.validate_python(record.parts.get("directory", {}).get("senders", {}))
    except ValidationError:
        return {}
    return {host: str(address) for host, address in found.items() if host in record.hosts}


def addresses(record: Record) -> set[str]:
    return {*(host.address for host in record.hosts.values()), *_kept(record).values()}


def find(ctx: Context, situation: Situation, record: Record) -> Mapping[str, str]:
    """For hosts that send to the controller from another address than the one that they are known by."""
    server = record.hosts[record.controller].address
    own = {
        host: {str(address.ip) for _, address in facts.interfaces if not address.is_loopback}
        for host, facts in situation.facts.items()
        if host in record.hosts
    }

    def sender(session: Session) -> str:
        route = re.search(r"\bsrc (\S+)", session.run("ip", "-4", "route", "get", server).stdout)
        return route[1] if route else ""

    found = ctx.pool.each([host for host in own if len(own[host]) > 1], sender)
    others = {host: it for host, it in found.items() if it in own[host] - {record.hosts[host].address}}
    return {**{host: address for host, address in _kept(record).items() if host not in own}, **others}
