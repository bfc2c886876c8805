"""Which nodes are in which partition, and on what terms."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import count

from labslurm.cluster.job_defaults import job_defaults
from labslurm.cluster.model import Member, Node, Partition
from labslurm.cluster.names import named_nodes
from labslurm.hostlist import fold
from labslurm.spec.config import Config
from labslurm.spec.config import Partition as Wanted

MAIN = "main"


def build_partitions(
    config: Config, members: Sequence[Member], nodes: Sequence[Node], known: Mapping[str, str | None]
) -> tuple[tuple[Partition, ...], list[str]]:
    """The partitions, and warnings about them."""
    warnings = []
    chosen = _memberships(config, members, nodes, known)
    types = sorted({gpu_type for node in nodes for gpu_type in node.gpu_counts})
    for name, wanted in config.partitions.items():
        if absent := [gpu_type for gpu_type in wanted.gpus if gpu_type not in types]:
            warnings.append(
                f"partition {name} asks for {', '.join(absent)} GPUs, which no node has now "
                f"(there are: {', '.join(types) or 'none'}){'' if chosen[name] else ', so it is empty'}"
            )
    default = next((name for name, wanted in config.partitions.items() if wanted.default), None)
    default = default or (MAIN if chosen.get(MAIN) else None)
    # Only the nodes that are left over: one in a restricted partition must not be reachable through an open one.
    left_over = {node.name for node in nodes}.difference(*chosen.values())
    if left_over or not chosen:
        name = next(name for name in (MAIN if n == 1 else f"{MAIN}{n}" for n in count(1)) if name not in chosen)
        if chosen:
            warnings.append(f"no partition names {fold(left_over)}, so partition {name} was made for them")
        chosen = {name: left_over, **chosen}
        default = default or name
    default = default or next((name for name in chosen if chosen[name]), next(iter(chosen)))
    partitions = (
        _partition(name, [node for node in nodes if node.name in names], name == default, config)
        for name, names in chosen.items()
    )
    return tuple(partitions), warnings


def _memberships(
    config: Config, members: Sequence[Member], nodes: Sequence[Node], known: Mapping[str, str | None]
) -> dict[str, set[str]]:
    """A partition has its inventory group, its host list and the nodes with its GPUs; with none of these, all."""
    spellings = {name.lower(): name for name in config.partitions}
    grouped: dict[str, set[str]] = defaultdict(set)
    for member in members:
        for name in member.partitions:
            grouped[spellings.get(name.lower(), name)].add(member.name)
    chosen = {}
    for name, wanted in config.partitions.items():
        names = grouped.pop(name, set())
        if (wanted.nodes or "").upper() == "ALL" or not (names or wanted.nodes or wanted.gpus):
            names.update(node.name for node in nodes)
        elif wanted.nodes:
            names.update(named_nodes(wanted.nodes, known, f"partitions.{name}.nodes"))
        chosen[name] = names | {node.name for node in nodes if any(gpu.type in wanted.gpus for gpu in node.offered)}
    return chosen | dict(sorted(grouped.items()))


def _partition(name: str, nodes: Sequence[Node], default: bool, config: Config) -> Partition:
    wanted = config.partitions.get(name) or Wanted()
    own = {key.lower(): value for key, value in wanted.settings.items()}
    cluster_wide = {key.lower(): value for key, value in config.slurm.settings.items()}
    ours = {
        "MaxTime": wanted.max_time or "INFINITE",
        "DefaultTime": wanted.default_time,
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
