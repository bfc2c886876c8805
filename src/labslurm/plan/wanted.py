"""The record as it will be once a change is made."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from labslurm.checks import hosts as host_checks
from labslurm.checks.finding import Finding, merged
from labslurm.checks.recovery import check_restore_finished
from labslurm.cluster.addresses import choose_addresses, fast_interface
from labslurm.cluster.display_cards import find_display_cards
from labslurm.cluster.hardware import Hardware, accept
from labslurm.cluster.ids import choose_ids
from labslurm.cluster.record import AccountIds, HostRecord, Record
from labslurm.errors import HardwareError
from labslurm.facts.pci import gpu_sockets
from labslurm.facts.topology import Topology, parse_slurmd_c
from labslurm.hostlist import is_plain_name
from labslurm.plan.diffs import setting_changes
from labslurm.plan.options import ChangeOptions
from labslurm.plan.renames import check_renamed, find_renamed
from labslurm.plan.situation import Situation


@dataclass(frozen=True)
class Wanted:
    record: Record
    findings: tuple[Finding, ...]
    # Nodes whose cards are unreadable, or are not the accepted ones and are not being accepted now.
    in_doubt: frozenset[str]


def want(situation: Situation, options: ChangeOptions) -> Wanted:
    previous, config = situation.record, situation.config
    facts = {name: host for name, host in situation.facts.items() if not leaves_wholly(situation, options, name)}
    renamed = find_renamed(situation)
    recorded = {renamed.get(name, name): host.address for name, host in previous.hosts.items()}
    addresses = choose_addresses(facts, config.network, recorded)
    asked = {name: AccountIds(uid=number, gid=number) for name, number in config.ids if number is not None}
    fixed = previous.ids if previous.installed else asked
    ids = choose_ids({name: host.accounts for name, host in facts.items()}, fixed)
    findings = [
        *_check_membership(situation, options, renamed),
        *check_renamed(situation, renamed),
        *_check_names(situation),
        *check_restore_finished(previous, options.command),
        *_check_settled(situation, asked),
        *host_checks.check_systems(facts, facts if options.untested_os else recorded),
        *host_checks.check_clocks(facts),
        *host_checks.check_disks(facts),
        *host_checks.check_ownership(facts, previous, options.adopt),
        *host_checks.check_ids(facts, ids, options.renumber),
        *host_checks.check_host_key_policy({name: host.connection for name, host in situation.hosts.items()}),
    ]
    hosts = {name: host for name, host in previous.hosts.items() if not leaves_wholly(situation, options, name)}
    earlier = {**previous.hosts, **{new: hosts.pop(old, previous.hosts[old]) for old, new in renamed.items()}}
    if config.fast_network is None:
        hosts = {name: host.model_copy(update={"fast_address": None}) for name, host in hosts.items()}
    in_doubt = set()
    for name, given in situation.hosts.items():
        if name in facts:
            hardware = None
            if given.is_compute and name not in options.remove:
                hardware, doubt = _hardware(situation, options, name)
                findings += doubt
                in_doubt |= {name} if any(finding.id.startswith("gpu-") for finding in doubt) else set()
            hosts[name] = HostRecord(
                inventory_name=given.name,
                address=addresses[name] or "",
                fast_address=found[1] if (found := fast_interface(facts[name], config.fast_network)) else None,
                hostname=facts[name].hostname,
                fqdn=facts[name].fqdn,
                hardware=hardware,
                display_cards=_display_cards(situation, options, name, hardware, earlier.get(name)) if hardware else (),
                gpu_sockets=_gpu_sockets(situation, name, hardware) if hardware else {},
                verified=name in previous.nodes and hosts[name].verified and hardware == previous.nodes[name],
            )
        if name in hosts:
            roles = {"is_controller": given.is_controller, "is_login": given.is_login, "partitions": given.partitions}
            hosts[name] = hosts[name].model_copy(update=roles)
    findings += host_checks.check_addresses(
        {name: host.address or None for name, host in hosts.items()}, config.network
    )
    former = tuple(
        name
        for name in {**dict.fromkeys(previous.former_nodes), **previous.nodes}
        if not (name in hosts and hosts[name].hardware)
    )
    record = previous.but(ids=ids, hosts=hosts, config=config, former_nodes=former)
    record = record.but(share_partitions=_share_partitions(situation, record))
    return Wanted(record, tuple(merged(findings)), frozenset(in_doubt))


def leaves_wholly(situation: Situation, options: ChangeOptions, name: str) -> bool:
    """A controller that stops computing stays in the cluster."""
    return name in options.remove and name != situation.controller


def _hardware(situation: Situation, options: ChangeOptions, name: str) -> tuple[Hardware | None, list[Finding]]:
    accepted = situation.record.nodes.get(name)
    accepting = accepted is None or options.accepts(name)
    try:
        topology = _topology(situation, name, accepted)
    except HardwareError as error:
        return accepted, [Finding.from_error("topology-unreadable", name, error)]
    if fault := situation.gpu_faults.get(name):
        if accepted and accepting:
            remedy = f"{fault.remedy} To change the other nodes meanwhile, pass --skip {name}."
            fault = Finding(fault.id, fault.hosts, fault.cause, remedy, fault.evidence)
        return accepted, [fault if accepting else fault.as_warning()]
    seen = accept(accepted, Hardware(topology=topology, cards=situation.gpus[name].cards))
    if accepting or accepted is None or seen == accepted:
        return seen, []
    kind = "topology-changed" if seen.cards == accepted.cards else "gpu-changed"
    cause = "its hardware differs from the record, and this command leaves that as it is"
    return accepted, [Finding(kind, (name,), cause, f"Run `labslurm refresh-gres {name}`.", severity="warning")]


def _display_cards(
    situation: Situation, options: ChangeOptions, name: str, hardware: Hardware, before: HostRecord | None
) -> tuple[str, ...]:
    """A card is judged once, when it comes. One that jobs have had, in an adopted cluster too, stays theirs."""
    known = {card.uuid for card in before.hardware.cards} if before and before.hardware else set()
    found = [] if options.adopt else find_display_cards(situation.config, name, hardware.cards)
    taken = {*(before.display_cards if before else ()), *(card.uuid for card in found if card.uuid not in known)}
    return tuple(card.uuid for card in hardware.cards if card.uuid in taken)


def _gpu_sockets(situation: Situation, name: str, hardware: Hardware) -> dict[str, int]:
    """A card that has dropped off the bus keeps its socket, as it keeps its line."""
    before, sockets = situation.record.hosts.get(name), hardware.topology.sockets
    same = before and before.hardware and before.hardware.topology.sockets == sockets
    known = {**(before.gpu_sockets if before and same else {}), **gpu_sockets(situation.facts[name].pci, sockets)}
    return {card.pci_address: known[card.pci_address] for card in hardware.cards if card.pci_address in known}


def _share_partitions(situation: Situation, wanted: Record) -> tuple[str, ...]:
    """Empty ones go along with another change, if the queue is empty: a running job does not show all that it names."""
    previous, state = situation.record, situation.slurm
    is_change = wanted.nodes != previous.nodes or any(setting_changes(previous.config, wanted.config))
    if not is_change or state is None or state.jobs:
        return previous.share_partitions
    in_use = {name for node in state.nodes.values() for name in node.partitions}
    return tuple(name for name in previous.share_partitions if name in in_use)


def _topology(situation: Situation, name: str, accepted: Hardware | None) -> Topology:
    if name in situation.slurmd_c:
        return parse_slurmd_c(situation.slurmd_c[name])
    if accepted:
        return accepted.topology
    # An estimate, for the plan alone.
    host = situation.facts[name]
    return Topology(
        cpus=host.cores,
        boards=1,
        sockets_per_board=1,
        cores_per_socket=host.cores,
        threads_per_core=1,
        memory_mb=host.memory_mb,
    )


def _check_membership(situation: Situation, options: ChangeOptions, renamed: Collection[str]) -> Iterator[Finding]:
    previous = situation.record
    for name, finding in situation.unreachable.items():
        named = name in (options.accept or ())
        away = name in options.remove or (name in previous.hosts and finding.id == "unreachable" and not named)
        if name not in situation.asleep:
            yield finding.as_warning() if away else finding
    for name in previous.hosts.keys() - options.remove - set(renamed):
        if name not in situation.hosts:
            cause = "it is in the cluster but not in the inventory, and stays as it is"
            remedy = f"Put it back in the inventory, or run `labslurm remove-node {name}`."
            yield Finding("not-in-inventory", (name,), cause, remedy, severity="warning")
        elif name in previous.nodes and not situation.hosts[name].is_compute:
            remedy = f"Put it back in the compute group, or run `labslurm remove-node {name}`."
            yield Finding("no-longer-compute", (name,), "it is a node, but not in the compute group", remedy)
    computing = {name for name, host in situation.hosts.items() if host.is_compute} - options.remove
    if not computing & (situation.facts.keys() | situation.asleep) and (
        previous.installed or not situation.unreachable
    ):
        yield Finding("no-node", (), "no compute host would be left in reach", "Bring at least one back.")


def _check_names(situation: Situation) -> Iterator[Finding]:
    """Where the inventory has only an address the host names itself, and the name goes into files and to Ansible."""
    for name, host in situation.hosts.items():
        if host.slurm_name is None and name in situation.facts and not is_plain_name(name):
            remedy = f"Give it a name in the inventory, with ansible_host={host.name}."
            yield Finding("unusable-name", (host.name,), f"its own name, {name!r}, cannot be used", remedy)


def _check_settled(situation: Situation, asked: dict[str, AccountIds]) -> Iterator[Finding]:
    """What cannot change once a cluster is installed."""
    previous, slurm = situation.record, situation.config.slurm
    if not previous.installed:
        return
    if previous.controller != situation.controller:
        cause = f"the controller is recorded as {previous.controller}, and cannot be renamed"
        yield Finding("controller-renamed", (situation.controller,), cause, "Give it that name in the inventory.")
    for name, ids in asked.items():
        if ids.uid != previous.ids[name].uid:
            cause = f"ids.{name} is {ids.uid}, but the cluster was installed with {previous.ids[name].uid}"
            yield Finding("ids-changed", (), cause, "Change it back in labslurm.yml, or remove it.")
    build = previous.chosen_build
    if slurm.version != build.series or (slurm.source and slurm.source.sha256 not in (None, build.source_sha256)):
        cause = f"labslurm.yml names another Slurm than the cluster's {build.version} ({build.origin})"
        remedy = "Run `labslurm upgrade` to switch to it, or change it back: this command never changes the version."
        yield Finding("version-changed", (), cause, remedy)
