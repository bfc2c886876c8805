"""Where `nodes.NAME.shards` cannot work, and where it will not do all that it seems to."""

from collections.abc import Iterator

from labslurm.catalog.series import SERIES
from labslurm.cluster.model import Cluster
from labslurm.config.model import Config
from labslurm.errors import InputError
from labslurm.hostlist import fold


def refuse_unworkable_shards(config: Config, cluster: Cluster) -> None:
    entry = next((name for name, options in config.nodes.items() if options.shards), None)
    if entry is None:
        return
    key, select_type = f"`nodes.{entry}.shards`", config.slurm.setting("SelectType") or "select/cons_tres"
    if not cluster.series.shares_cards:
        first = next(name for name, series in SERIES.items() if series.shares_cards)
        raise InputError(
            f"{key} needs Slurm {first} or later: shards are not dependable in {cluster.series.name}",
            f"Take it out of labslurm.yml, and put it back once `labslurm upgrade` has brought the cluster to {first}.",
        )
    if "cons_tres" not in select_type.lower():
        raise InputError(
            f"{key} needs SelectType=select/cons_tres, and with {select_type} slurmctld would not start",
            "Take one of the two out of labslurm.yml.",
        )
    # Slurm wants shards of every GPU type of a node, and gres.conf has no way to give an instance any.
    if mixed := [node.name for node in cluster.nodes if node.shards and any(gpu.instance for gpu in node.gpus)]:
        raise InputError(
            f"{fold(mixed)}: it has MIG instances, and Slurm cannot also give its whole cards shards",
            "Take it out of the entry of `nodes` that has `shards`, or turn MIG off there.",
        )


def shard_warnings(config: Config, cluster: Cluster) -> Iterator[str]:
    asked = [node for node in cluster.nodes if config.options_for(node.name).shards]
    if names := [node.name for node in asked if not node.shards]:
        yield f"{fold(names)}: `shards` does nothing there, as only a whole card that jobs can get has shards"
    if names := [node.name for node in asked if sum(node.shard_counts.values()) > node.job_cores]:
        yield f"{fold(names)}: it has fewer cores than shards, and each job needs a core of its own"
    if names := [node.name for node in asked if node.shards and node.cpus_kept_per_gpu]:
        yield f"{fold(names)}: a job with shards cannot have the cores that RestrictedCoresPerGPU keeps"
