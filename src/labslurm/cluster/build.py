"""From what the administrator wants and what the hosts have to the cluster."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from labslurm.catalog.series import SERIES, Series
from labslurm.cluster.display_cards import left_out_cards
from labslurm.cluster.gpu_type import UNNAMED, gpu_type, instance_type
from labslurm.cluster.hardware import real_memory
from labslurm.cluster.model import Cluster, Controller, Gpu, Member, Node
from labslurm.cluster.names import named_nodes
from labslurm.cluster.node_tuning import can_reserve_cores, knows_sockets, tune_nodes
from labslurm.cluster.partitions import build_partitions, with_memory_kept, with_shares
from labslurm.cluster.series_choice import check_retired
from labslurm.cluster.shards import refuse_unworkable_shards, shard_warnings
from labslurm.cluster.share_partitions import retired_partitions
from labslurm.config.model import Config
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.gpus import card_key
from labslurm.hostlist import fold, is_plain_name, natural_order, short_name

_ADDRESS = re.compile(r"[A-Za-z0-9:][A-Za-z0-9_.:-]*")
_SLURM_KEYWORDS = ("all", "default")


def build_cluster(
    config: Config,
    controller: Controller,
    members: Sequence[Member],
    former: Sequence[str] = (),
    empty: Sequence[str] = (),
    shares: Sequence[str] = (),
) -> Cluster:
    """`former` are nodes that were removed, which the config may go on naming. `empty` are partition groups.

    `shares` are the share partitions that jobs may have been submitted to.
    """
    _check_host(controller.hostname, controller.address)
    known = {**dict.fromkeys(map(str.lower, former)), **_by_lower_case_name(members)}
    known = {**{short_name(key): name for key, name in known.items()}, **known}
    nodes = tuple(_node(member, config) for member in sorted(members, key=lambda member: natural_order(member.name)))
    nodes = tune_nodes(config, nodes, controller.name)
    partitions, partition_warnings = build_partitions(config, members, nodes, known, empty)
    partitions, share_warnings = with_shares(config, partitions, nodes)
    partitions = tuple(with_memory_kept(config, partition, nodes) for partition in partitions)
    cards = {node.name: {key for gpu in node.gpus for key in gpu.card.keys} for node in nodes}
    warnings = [warning for node in nodes for warning in _node_warnings(node, config)]
    warnings += check_retired(
        config.slurm.version, {"slurm.conf": config.slurm.settings, "cgroup.conf": config.slurm.cgroup}
    )
    for host_list, options in config.nodes.items():
        present = {key for name in named_nodes(host_list, known, "`nodes`") for key in cards[name]}
        warnings += (
            f"{host_list}: {key} names {entry}, which is not a card that the driver lists there"
            for key, entries in (("exclude_gpus", options.exclude_gpus), ("include_gpus", options.include_gpus))
            for entry in entries
            if card_key(entry) not in present
        )
    cluster = Cluster(
        name=config.cluster,
        controller=controller,
        nodes=nodes,
        partitions=(*partitions, *retired_partitions(shares, partitions)),
        settings=dict(config.slurm.settings),
        series=_series(config.slurm.version),
        cgroup=dict(config.slurm.cgroup),
    )
    refuse_unworkable_shards(config, cluster)
    warnings += shard_warnings(config, cluster)
    has_gpus = any(node.gpus for node in nodes)
    if has_gpus and not cluster.assigns_gpus:
        warnings.append(
            f"with select/linear, Slurm {cluster.series.name} assigns no GPUs: `srun --gres` fails, and a job "
            + ("can open no card" if cluster.confines_gpus else "can open every card of its nodes")
        )
    elif has_gpus and not cluster.confines_gpus:
        warnings.append(
            "a job can open GPUs that it was not given, excluded ones too; to prevent that, "
            "take TaskPlugin and ConstrainDevices out of labslurm.yml"
        )
    if not cluster.confines_gpus and (split := [it.name for it in nodes if any(gpu.instance for gpu in it.gpus)]):
        warnings.append(
            f"{fold(split)}: only its device files tell a job which MIG instance is its own, so without "
            "TaskPlugin and ConstrainDevices jobs may all land on one"
        )
    return replace(cluster, warnings=(*warnings, *partition_warnings, *share_warnings))


def _series(name: str) -> Series:
    """The record can name one that labslurm.yml cannot."""
    if name not in SERIES:
        raise LabslurmError(
            f"the cluster runs Slurm {name}, which this labslurm no longer supports",
            "Run `labslurm upgrade` with the release of labslurm that last changed it.",
        )
    return SERIES[name]


def _by_lower_case_name(members: Sequence[Member]) -> dict[str, str]:
    known: dict[str, str] = {}
    for member in members:
        _check_host(member.name, member.address)
        if member.name.lower() in _SLURM_KEYWORDS:
            raise InputError(
                f"a node cannot be called {member.name} in Slurm", "Give it another name in the inventory."
            )
        if member.name.lower() in known:
            raise InputError(
                f"two compute hosts would both be called {member.name} in Slurm",
                "Give each a name of its own in the inventory, with its address as ansible_host.",
            )
        known[member.name.lower()] = member.name
    return known


def _check_host(name: str, address: str) -> None:
    """These can come from the host itself, and go into slurm.conf unquoted."""
    if not is_plain_name(name):
        raise InputError(f"{name!r} cannot be a host's name in Slurm", "Use only letters, digits, - and _.")
    if not _ADDRESS.fullmatch(address):
        raise InputError(f"{name}: {address!r} is not an address", "Set its ansible_host to an IP address or a name.")


def _node(member: Member, config: Config) -> Node:
    options = config.options_for(member.name)
    topology, gpus = member.hardware.topology, tuple(_gpus(member, config))
    return Node(
        name=member.name,
        address=member.address,
        cpus=topology.usable_cpus,
        real_memory=real_memory(topology.memory_mb),
        gpus=gpus,
        features=options.features,
        topology=topology,
        settings=options.settings,
        shards=(options.shards or 0) if any(not (gpu.excluded or gpu.instance) for gpu in gpus) else 0,
    )


def _gpus(member: Member, config: Config) -> Iterator[Gpu]:
    overrides = config.options_for(member.name).gpu_types, config.gpu_types
    left_out = left_out_cards(config, member.name, member.hardware.cards, member.display_cards)
    for card in member.hardware.cards:
        whole = Gpu(card, gpu_type(card, *overrides), card in left_out, member.gpu_sockets.get(card.pci_address))
        if whole.excluded or not card.instances:
            yield whole
        else:
            yield from (replace(whole, type=instance_type(card, it, *overrides), instance=it) for it in card.instances)


def _node_warnings(node: Node, config: Config) -> Iterator[str]:
    excluded = {card_key(entry) for entry in config.options_for(node.name).exclude_gpus}
    for card in (gpu.card for gpu in node.gpus if gpu.excluded and not gpu.card.keys & excluded):
        yield (
            f"{node.name}: its {card.name} ({card.memory_mb} MB) is taken for a display card, and no job gets it; "
            f"to decide yourself, put {card.pci_address} in this node's include_gpus or exclude_gpus"
        )
    if config.scheduling.reserve_for_gpus and can_reserve_cores(config) and not knows_sockets(node):
        yield (
            f"{node.name}: no cores can be kept for its GPUs, as it does not say on which socket each is; "
            "on a server, turning on NUMA in the firmware fixes that"
        )
    if node.cpus < node.topology.cpus:
        yield (
            f"{node.name}: jobs can use {node.cpus} of its {node.topology.cpus} CPUs, "
            "because its cores differ in their number of threads and Slurm cannot describe that"
        )
    if node.job_cores < len(node.offered):
        yield f"{node.name}: it has fewer cores than GPUs, and each job needs a core, so some GPUs will stay idle"
    for name, derived in {gpu.card.name: gpu.type for gpu in node.offered if gpu.type.startswith(UNNAMED)}.items():
        yield (
            f"{node.name}: the driver knows a card only as {name!r}, so its type is {derived}; "
            "update the driver, or name it under gpu_types in labslurm.yml"
        )
