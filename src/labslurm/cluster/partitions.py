"""Which nodes are in which partition, and on what terms."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from math import ceil

from labslurm.cluster.job_defaults import job_defaults
from labslurm.cluster.model import Member, Node, Partition
from labslurm.cluster.names import named_nodes
from labslurm.cluster.share_partitions import can_route, share_partitions, short_changed
from labslurm.cluster.team_partitions import team_nodes, terms_of
from labslurm.cluster.time_limits import time_limits
from labslurm.config.model import Config
from labslurm.config.model import Partition as Wanted
from labslurm.config.spelling import plain_group
from labslurm.config.teams import SPARE
from labslurm.hostlist import fold

MAIN = "main"
_OWN_MEMORY_KEYS = ("MaxMemPerCPU", "MaxMemPerNode", "DefMemPerCPU", "DefMemPerNode")
_ALIKE = 1.05


def build_partitions(
    config: Config,
    members: Sequence[Member],
    nodes: Sequence[Node],
    known: Mapping[str, str | None],
    empty: Collection[str],
) -> tuple[tuple[Partition, ...], list[str]]:
    """The partitions, and warnings about them."""
    of_teams = team_nodes(config, known, {name for member in members for name in member.partitions})
    if not of_teams:
        return _common_partitions(config, members, nodes, known, empty)
    others = {name: wanted for name, wanted in config.partitions.items() if name not in of_teams}
    whole, warnings = _common_partitions(config.model_copy(update={"partitions": others}), members, nodes, known, empty)
    default = next(partition.name for partition in whole if partition.default)
    partitions = []
    for partition in whole:
        left = [node for node in nodes if node.name in partition.nodes and node.name not in of_teams[SPARE]]
        if partition.nodes and not left:
            warnings.append(f"teams own every node of partition {partition.name}, so others can only use {SPARE}")
        common = _partition(partition.name, left, partition.default, config)
        partitions.append(replace(common, names_no_nodes=partition.names_no_nodes))
    terms = config.model_copy(update={"partitions": {name: terms_of(name, config, default) for name in of_teams}})
    for name, names in of_teams.items():
        partitions.append(_partition(name, [node for node in nodes if node.name in names], False, terms))
    return tuple(partitions), warnings


def _common_partitions(
    config: Config,
    members: Sequence[Member],
    nodes: Sequence[Node],
    known: Mapping[str, str | None],
    empty: Collection[str],
) -> tuple[tuple[Partition, ...], list[str]]:
    """As they would be if no team owned a node."""
    warnings = []
    grouped = _groups(config, members, empty)
    chosen, excluded = _memberships(config, grouped, nodes, known)
    types = sorted({gpu_type for node in nodes for gpu_type in node.gpu_counts})
    for name, wanted in config.partitions.items():
        if absent := [gpu_type for gpu_type in wanted.gpus if gpu_type not in types]:
            warnings.append(
                f"partition {name} asks for {', '.join(absent)} GPUs, which no node has now "
                f"(there are: {', '.join(types) or 'none'}){'' if chosen[name] else ', so it is empty'}"
            )
        elif not chosen[name]:
            warnings.append(f"partition {name} has no nodes, so no job can run in it")
    default = next((name for name, wanted in config.partitions.items() if wanted.default), None)
    default = default or (MAIN if chosen.get(MAIN) else None)
    # Only the nodes that are left over: one in a restricted partition must not be reachable through an open one.
    left_over = {node.name for node in nodes}.difference(*chosen.values())
    if idle := left_over & excluded:
        warnings.append(f"{fold(idle)}: in no partition because of exclude_nodes, so no user's job runs there")
        left_over -= idle
    if left_over or not chosen:
        name = next(name for name in (MAIN if n == 1 else f"{MAIN}{n}" for n in count(1)) if name not in chosen)
        if chosen:
            warnings.append(f"no partition names {fold(left_over)}, so partition {name} was made for them")
        chosen = {name: left_over, **chosen}
        default = default or name
    default = default or next((name for name in chosen if chosen[name]), next(iter(chosen)))
    partitions = (
        replace(
            _partition(name, [node for node in nodes if node.name in names], name == default, config),
            names_no_nodes=_names_no_nodes(name, config, grouped),
        )
        for name, names in chosen.items()
    )
    return tuple(partitions), warnings


def with_shares(
    config: Config, partitions: Sequence[Partition], nodes: Sequence[Node]
) -> tuple[tuple[Partition, ...], list[str]]:
    """The partitions with those of `scheduling.share_partitions` first, and warnings where there can be none."""
    warnings = []
    of_teams = [partition for partition in partitions if partition.name in config.team_partitions]
    common = [partition for partition in partitions if partition.name not in config.team_partitions]
    owned = {name for partition in of_teams for name in partition.nodes}
    for whole in common if config.scheduling.share_partitions else ():
        own = [node for node in nodes if node.name in whole.nodes]
        partition_of = partial(_partition, whole.name, default=False, config=config)
        if richer := short_changed(own, partition_of):
            if len(own) + len(owned) == len(nodes) and can_route(config, common):
                shares = share_partitions(whole, own, partition_of)
                return (*(it for it in shares if it.name not in config.team_partitions), whole, *of_teams), []
            warnings.append(
                f"in partition {whole.name}, a job that names only its GPUs gets much less than their share of "
                f"{fold(node.name for node in richer)}; in a partition of their own it gets that"
            )
    return tuple(partitions), warnings


def with_memory_kept(config: Config, partition: Partition, nodes: Sequence[Node]) -> Partition:
    """Keeps memory for a node's GPUs. Slurm can only tie memory to CPUs, of which `node_tuning` keeps some.

    A job gets more CPUs until they bring the memory that it asks for.
    The limit is the partition's. On unlike nodes it would keep little, and refuse `--mem=0` on the smaller ones.
    """
    own = [node for node in nodes if node.name in partition.nodes]
    wanted = config.partitions.get(partition.name)
    theirs = {key.lower() for key in wanted.settings} if wanted else set()
    # A team's partition may have these from the default one. We never set them before this.
    theirs |= {key.lower() for key in partition.settings if key.lower() != "defmempercpu"}
    chosen = config.slurm.names(*_OWN_MEMORY_KEYS) or not theirs.isdisjoint(map(str.lower, _OWN_MEMORY_KEYS))
    keeps_cores = config.scheduling.reserve_for_gpus and any(node.cpus_kept_per_gpu for node in own)
    if chosen or partition.is_share or not keeps_cores:
        return partition
    cpus, memories = {node.job_cpus for node in own}, [node.job_memory for node in own]
    if len(cpus) > 1 or max(memories) > _ALIKE * min(memories):
        return partition
    return replace(partition, settings={**partition.settings, "MaxMemPerCPU": str(ceil(max(memories) / cpus.pop()))})


def empty_groups(groups: Collection[str], members: Iterable[Collection[str]]) -> tuple[str, ...]:
    """Those of the inventory's partition groups that no node is in. `members` has each node's."""
    return tuple(sorted(set(groups).difference(*members)))


def _groups(config: Config, members: Sequence[Member], empty: Collection[str]) -> dict[str, set[str]]:
    """The nodes of the inventory's groups, under labslurm.yml's spelling where it has one."""
    spellings = {plain_group(name): name for name in config.partitions}

    def spelt(name: str) -> str:
        return name if name in config.partitions else spellings.get(plain_group(name), name)

    grouped: dict[str, set[str]] = {spelt(name): set() for name in empty if spelt(name) in config.partitions}
    for member in members:
        for name in member.partitions:
            grouped.setdefault(spelt(name), set()).add(member.name)
    return grouped


def _memberships(
    config: Config, grouped: Mapping[str, set[str]], nodes: Sequence[Node], known: Mapping[str, str | None]
) -> tuple[dict[str, set[str]], set[str]]:
    """Each partition's nodes, and those that one of them excludes.

    A partition has its inventory group, its host list and the nodes with its GPUs; with none of these, all.
    """
    chosen, excluded = {}, set()
    for name, wanted in config.partitions.items():
        names = set(grouped.get(name, ()))
        if (wanted.nodes or "").upper() == "ALL" or _names_no_nodes(name, config, grouped):
            names.update(node.name for node in nodes)
        elif wanted.nodes:
            names.update(named_nodes(wanted.nodes, known, f"partitions.{name}.nodes"))
        names.update(node.name for node in nodes if any(gpu.type in wanted.gpus for gpu in node.offered))
        without = (
            named_nodes(wanted.exclude_nodes, known, f"partitions.{name}.exclude_nodes") if wanted.exclude_nodes else []
        )
        chosen[name] = names.difference(without)
        excluded.update(without)
    return chosen | {name: grouped[name] for name in sorted(grouped) if name not in chosen}, excluded


def _names_no_nodes(name: str, config: Config, grouped: Collection[str]) -> bool:
    wanted = config.partitions.get(name)
    return wanted is not None and not (name in grouped or wanted.nodes or wanted.gpus)


def _partition(name: str, nodes: Sequence[Node], default: bool, config: Config) -> Partition:
    wanted = config.partitions.get(name) or Wanted()
    own = {key.lower(): value for key, value in wanted.settings.items()}
    cluster_wide = {key.lower(): value for key, value in config.slurm.settings.items()}
    ours = {
        **time_limits(config, wanted),
        "PriorityTier": None if wanted.priority is None else str(wanted.priority),
        **job_defaults(nodes, cluster_wide | own),
    }
    settings = {key: value for key, value in ours.items() if key.lower() not in own} | dict(wanted.settings)
    return Partition(
        name=name,
        nodes=tuple(node.name for node in nodes),
        default=default,
        allow_groups=wanted.allow_groups,
        settings={key: value for key, value in settings.items() if value is not None},
    )
