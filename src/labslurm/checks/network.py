"""Whether hosts find and reach each other."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from labslurm.checks.finding import Finding
from labslurm.cluster.job_network import JOB_PORTS
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.facts.vitals import Vitals
from labslurm.hostlist import fold

JOB_PORTS_REMEDY = (
    f"Admit TCP {JOB_PORTS} from node to node. `labslurm install` does that in ufw and firewalld, but overrides no rule"
    " of yours that denies it, and opens no other firewall."
)


@dataclass(frozen=True)
class Attempt:
    """A connection from one host to a service of another."""

    source: str
    target: str
    service: str
    address: str
    port: int
    failure: str | None = None


def check_attempts(attempts: Iterable[Attempt]) -> Iterator[Finding]:
    """Where others get through, the host that does not is the cause. Otherwise the target is."""
    attempts = list(attempts)
    reached = {(attempt.target, attempt.service) for attempt in attempts if not attempt.failure}
    blamed: dict[tuple[str, bool], list[Attempt]] = {}
    for attempt in attempts:
        if attempt.failure:
            outward = (attempt.target, attempt.service) in reached
            blamed.setdefault((attempt.source if outward else attempt.target, outward), []).append(attempt)
    for (name, outward), failed in blamed.items():
        ports = ", ".join(sorted({"SrunPortRange" if one.service == "srun" else str(one.port) for one in failed}))
        services = " and ".join(sorted({attempt.service for attempt in failed}))
        targets = fold(attempt.target for attempt in failed)
        yield Finding(
            "port-blocked",
            (name,),
            f"a firewall or the network keeps it from {services} on {targets}"
            if outward
            else f"a firewall or the network keeps the other hosts from its {services}",
            f"Admit TCP {ports} between the cluster's hosts, in nftables or iptables on both ends, and on the way. "
            "`labslurm install` opens ufw and firewalld.",
            tuple(f"{one.source} to {one.address}:{one.port}: {one.failure}" for one in failed[:3]),
        )


def check_job_attempts(attempts: Iterable[Attempt], firewalls: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    """A warning, since jobs on one node still run. `firewalls` are those that are at work on each host."""
    for one in attempts:
        if one.failure:
            ends = [(one.target, "its firewall"), (one.source, f"the firewall of {one.source}")]
            named = [f"{whose} ({', '.join(firewalls[host])})" for host, whose in ends if firewalls.get(host)]
            yield Finding(
                "job-ports-blocked",
                (one.target,),
                f"{next(iter(named), 'a firewall or the network')} keeps other nodes from the ports of its jobs, "
                "so NCCL, gloo and MPI hang",
                JOB_PORTS_REMEDY,
                (f"{one.source} to {one.address}:{one.port}: {one.failure}",),
                "warning",
            )


def check_names(
    facts: Mapping[str, HostFacts], vitals: Mapping[str, Vitals], record: Record, install: str | None
) -> Iterator[Finding]:
    own = {name: {str(interface.ip) for _, interface in host.interfaces} for name, host in facts.items()}
    for name, host in vitals.items():
        if name in record.hosts and record.hosts[name].address not in own[name]:
            cause = f"it no longer has the address that the cluster knows it by, {record.hosts[name].address}"
            yield Finding("address-changed", (name,), cause, "Give it that address back, or run `labslurm install`.")
        wrong, unknown = [], []
        for other, addresses in host.resolved.items():
            loopback = bool(addresses) and addresses[0].startswith("127.")
            if not addresses:
                unknown.append(other)
            elif loopback and other == name:
                yield Finding(
                    "name-loopback",
                    (name,),
                    "its own name resolves to a loopback address, which breaks jobs that span nodes",
                    install or "In /etc/hosts, give its name its real address.",
                    (f"{name} is {addresses[0]}",),
                    severity="fault" if install else "warning",
                )
            elif other in own and (loopback or not own[other] & set(addresses)):
                wrong.append(f"{other} is {addresses[0]}")
        remedy = install or "Correct /etc/hosts there, or the DNS."
        if wrong:
            cause = "a host's name resolves there to an address which that host does not have"
            yield Finding("name-wrong", (name,), cause, remedy, tuple(wrong[:3]))
        if unknown:
            # Without a record the names are the inventory's, which Slurm may not use.
            finding = Finding("name-unresolved", (name,), f"it cannot resolve {fold(unknown)}", remedy)
            yield finding if install else finding.as_warning()


JOB_PORT = 47613  # One of the ephemeral ports.
