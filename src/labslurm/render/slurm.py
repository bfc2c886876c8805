"""slurm.conf, gres.conf and cgroup.conf."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from labslurm.catalog.paths import Layout
from labslurm.catalog.slurm_keys import REPEATABLE
from labslurm.cluster.model import FENCE_GRES, SHARD_GRES, Cluster, Gpu, Node, Partition
from labslurm.hostlist import fold, fold_in_order
from labslurm.render.settings import Section, cgroup_sections, sections

Line = Mapping[str, object]


def render_config(cluster: Cluster, layout: Layout, more: Sequence[Section] = ()) -> dict[str, str]:
    contexts: dict[str, dict[str, object]] = {
        "slurm.conf": {
            "sections": sections(cluster, layout, more),
            "nodes": _node_lines(cluster.nodes),
            "partitions": [_partition_line(partition) for partition in cluster.partitions],
        },
        "gres.conf": {"groups": _gres_groups(cluster.nodes), "fence": FENCE_GRES},
        "cgroup.conf": {"sections": cgroup_sections(cluster)},
    }
    return {name: templates().get_template(f"{name}.j2").render(context) for name, context in contexts.items()}


def with_partitions(slurm_conf: str, partitions: Sequence[Partition]) -> str:
    return slurm_conf + "".join(f"{_pairs(_partition_line(partition))}\n" for partition in partitions)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("labslurm.render"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["pairs"] = _pairs
    environment.globals["values_of"] = _values_of
    return environment


def _values_of(key: str, value: str) -> list[str]:
    """One for each of the key's lines. Slurm would take a list of programs for one path."""
    items = value.strip('"').split(",") if key.lower() in REPEATABLE else []
    return [f'"{item}"' if " " in item else item for item in items] or [value]


def _pairs(line: Line) -> str:
    """Values are checked where they enter: in labslurm.yml's types, and in `build_cluster` for what hosts say."""
    return " ".join(f"{key}={value}" for key, value in line.items())


def _node_lines(nodes: Sequence[Node]) -> list[Line]:
    equal: dict[tuple[tuple[str, object], ...], list[Node]] = defaultdict(list)
    for node in nodes:
        equal[tuple(_shape(node).items())].append(node)
    return [
        {
            "NodeName": fold_in_order(node.name for node in group),
            "NodeAddr": fold_in_order(node.address for node in group),
            **dict(shape),
        }
        for shape, group in equal.items()
    ]


def _shape(node: Node) -> Line:
    shape = {
        "CPUs": node.cpus,
        "Boards": node.topology.boards,
        "SocketsPerBoard": node.topology.sockets_per_board,
        "CoresPerSocket": node.topology.cores_per_socket,
        "ThreadsPerCore": node.topology.threads_per_core,
        "RealMemory": node.real_memory,
        "Gres": node.gres,
        "Features": ",".join(node.features),
        **node.settings,
    }
    return {key: value for key, value in shape.items() if value}


def _partition_line(partition: Partition) -> Line:
    groups = ",".join(partition.allow_groups)
    return {
        "PartitionName": partition.name,
        "Nodes": fold(partition.nodes) or '""',
        **({"Default": "YES"} if partition.default else {}),
        **({"AllowGroups": f'"{groups}"' if " " in groups else groups} if groups else {}),
        **partition.settings,
    }


class _Device(NamedTuple):
    """What gres.conf says of one GPU."""

    type: str | None  # None where it is excluded
    cores: range | None
    instance_files: str  # empty for a whole card
    minor: int


def _gres_groups(nodes: Sequence[Node]) -> list[dict[str, list[Line]]]:
    equal: dict[tuple[tuple[_Device, ...], int], list[str]] = defaultdict(list)
    for node in nodes:
        if node.gpus:
            equal[tuple(map(_device, node.gpus)), node.shards].append(node.name)
    return [_gres_group(fold(names), devices, shards) for (devices, shards), names in equal.items()]


def _device(gpu: Gpu) -> _Device:
    return _Device(
        None if gpu.excluded else gpu.type, gpu.cores, ",".join(gpu.devices) if gpu.instance else "", gpu.card.minor
    )


def _gres_group(names: str, devices: Sequence[_Device], shards: int) -> dict[str, list[Line]]:
    offered = [device for device in devices if device.type]
    return {
        "offered": [
            {"NodeName": names, "Name": "gpu", "Type": gpu_type, "MultipleFiles" if instance_files else "File": files}
            | {"Flags": "nvidia_gpu_env"}
            | ({"Cores": f"{cores[0]}-{cores[-1]}" if len(cores) > 1 else cores[0]} if cores else {})
            for (gpu_type, cores, instance_files), run in groupby(offered, key=lambda device: device[:3])
            for files in ([instance_files] if instance_files else _device_files([device.minor for device in run]))
        ],
        "shards": [
            {"NodeName": names, "Name": SHARD_GRES, "Type": it.type, "File": f"/dev/nvidia{it.minor}", "Count": shards}
            for it in offered
            if shards
        ],
        "excluded": [
            {"NodeName": names, "Name": FENCE_GRES, "File": files}
            for files in _device_files([device.minor for device in devices if not device.type])
        ],
    }


def _device_files(minors: Sequence[int]) -> list[str]:
    """One range for each run of rising minor numbers, so that the cards stay in PCI order."""
    runs = groupby(enumerate(minors), key=lambda item: item[1] - item[0])
    return [fold_in_order(f"/dev/nvidia{minor}" for _, minor in run) for _, run in runs]
