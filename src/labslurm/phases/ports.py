"""Whether Slurm's ports can be reached between hosts, tried for real."""

from collections.abc import Collection, Mapping
from itertools import pairwise

from labslurm.checks.finding import Finding, merged
from labslurm.cluster.record import Record
from labslurm.engine.context import Context


def check_ports(ctx: Context, record: Record, new: Collection[str], usable: Collection[str]) -> list[Finding]:
    """Try the ways into and out of the new hosts. `usable` are the hosts whose ports should be open by now."""
    present = [name for name in record.hosts if name in ctx.pool.sessions and ctx.pool[name].alive]
    ways = [(a, b) for a, b in _ways(record, present) if (a in new or b in new) and b in usable]
    ports = {target: [first for first, _ in record.ports(target)] for _, target in ways}
    taken = ctx.pool.each(ports, lambda session: session.call("listen", ports=ports[session.name]))
    # A port that a daemon holds is left alone: a stray connection would put errors in its log.
    targets: dict[str, list[tuple[str, int]]] = {}
    for source, target in ways:
        targets.setdefault(source, []).extend((target, port) for port in ports[target] if port not in taken[target])
    answers = ctx.pool.each(
        targets,
        lambda session: session.call(
            "knock", 600, targets=[(record.hosts[name].address, port) for name, port in targets[session.name]]
        ),
    )
    ctx.pool.each(ports, lambda session: session.call("listen", ports=[]))
    return merged(_blocked(record, targets, answers))


def _ways(record: Record, hosts: list[str]) -> set[tuple[str, str]]:
    """Each host with the controller, the login hosts and one neighbour: every pair would be too many."""
    hubs = [name for name in hosts if record.hosts[name].is_controller or record.hosts[name].is_login]
    pairs = {(hub, name) for hub in hubs for name in hosts} | set(pairwise(hosts))
    return {way for a, b in pairs if a != b for way in ((a, b), (b, a))}


def _blocked(
    record: Record, targets: Mapping[str, list[tuple[str, int]]], answers: Mapping[str, list[str | None]]
) -> list[Finding]:
    failures: dict[str, list[str]] = {}
    for source in sorted(targets):
        for (target, port), why in zip(targets[source], answers[source], strict=True):
            if why:
                failures.setdefault(target, []).append(f"{source} to {record.hosts[target].address}:{port}: {why}")
    return [
        Finding(
            "port-blocked",
            (target,),
            "a firewall or the network keeps the other hosts from Slurm's ports",
            "Admit the cluster's hosts to TCP "
            + ", ".join(str(first) if first == last else f"{first}-{last}" for first, last in record.ports(target))
            + " there (labslurm opens only ufw and firewalld itself), or set `network` in labslurm.yml.",
            tuple(lines[:3]),
        )
        for target, lines in failures.items()
    ]
