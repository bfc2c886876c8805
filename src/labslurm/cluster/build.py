"""From what the administrator wants and what the hosts have to the cluster."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from labslurm.catalog.series import SERIES, Series
from labslurm.cluster.gpu_type import UNNAMED, gpu_type
from labslurm.cluster.hardware import real_memory
from labslurm.cluster.model import Cluster, Controller, Gpu, Member, Node
from labslurm.cluster.names import named_nodes
from labslurm.cluster.partitions import build_partitions
from labslurm.cluster.series_choice import check_retired
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.gpus import card_key
from labslurm.hostlist import is_plain_name, natural_order
from labslurm.spec.config import Config

_ADDRESS = re.compile(r"[A-Za-z0-9:][A-Za-z0-9_.:-]*")
_SLURM_KEYWORDS = ("all", "default")


def build_cluster(
    config: Config,
    controller: Controller,
    members: Sequence[Member],
    former: Sequence[str] = (),
    empty: Sequence[str] = (),
) -> Cluster:
    """`former` are nodes that were removed, which the config may go on naming. `empty` are partition groups."""
    _check_host(controller.hostname, controller.address)
    known = {**dict.fromkeys(map(str.lower, former)), **_by_lower_case_name(members)}
    nodes = tuple(_node(member, config) for member in sorted(members, key=lambda member: natural_order(member.name)))
    partitions, partition_warnings = build_partitions(config, members, nodes, known, empty)
    cards = {node.name: {key for gpu in node.gpus for key in gpu.card.keys} for node in nodes}
    warnings = [warning for node in nodes for warning in _node_warnings(node)]
    warnings += check_retired(
        config.slurm.version, {"slurm.conf": config.slurm.settings, "cgroup.conf": config.slurm.cgroup}
    )
    for host_list, options in config.nodes.items():
        present = {key for name in named_nodes(host_list, known, "`nodes`") for key in cards[name]}
        warnings += (
            f"{host_list}: exclude_gpus names {entry}, which is not a card that the driver lists there"
            for entry in options.exclude_gpus
            if card_key(entry) not in present
        )
    cluster = Cluster(
        name=config.cluster,
        controller=controller,
        nodes=nodes,
        partitions=partitions,
        settings=dict(config.slurm.settings),
        series=_series(config.slurm.version),
        cgroup=dict(config.slurm.cgroup),
    )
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
    return replace(cluster, warnings=(*warnings, *partition_warnings))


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
    excluded = {card_key(entry) for entry in options.exclude_gpus}
    topology = member.hardware.topology
    return Node(
        name=member.name,
        address=member.address,
        cpus=topology.usable_cpus,
        real_memory=real_memory(topology.memory_mb),
        gpus=tuple(
            Gpu(card, gpu_type(card, options.gpu_types, config.gpu_types), excluded=bool(card.keys & excluded))
            for card in member.hardware.cards
        ),
        features=options.features,
        topology=topology,
        settings=options.settings,
    )


def _node_warnings(node: Node) -> Iterator[str]:
    if node.cpus < node.topology.cpus:
        yield (
            f"{node.name}: jobs can use {node.cpus} of its {node.topology.cpus} CPUs, "
            "because its cores differ in their number of threads and Slurm cannot describe that"
        )
    if node.topology.cores < len(node.offered):
        yield f"{node.name}: it has fewer cores than GPUs, and each job needs a core, so some GPUs will stay idle"
    for name, derived in {gpu.card.name: gpu.type for gpu in node.offered if gpu.type.startswith(UNNAMED)}.items():
        yield (
            f"{node.name}: the driver knows a card only as {name!r}, so its type is {derived}; "
            "update the driver, or name it under gpu_types in labslurm.yml"
        )
