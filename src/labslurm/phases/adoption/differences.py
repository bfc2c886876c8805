"""Where an old config and the new one differ, and whose jobs could not survive that."""

from collections.abc import Iterator, Mapping

from labslurm.cluster.gpu_type import gpu_type
from labslurm.cluster.model import Node
from labslurm.facts.slurm import NodeState
from labslurm.phases.adoption import keys
from labslurm.phases.adoption.old_config import OldConfig, OldNode
from labslurm.plan.conf_needs import Need, need_of
from labslurm.plan.conf_text import parse_slurm_conf


def against_hardware(old: OldNode, node: Node) -> Iterator[str]:
    (cpus, cores), memory, has = old.processors, old.number("realmemory"), node.topology.memory_mb
    if (cpus, cores) != (node.cpus, node.topology.cores):
        yield f"it says {cpus} CPUs in {cores} cores, but there are {node.cpus} in {node.topology.cores}"
    elif old.sockets != (sockets := node.topology.boards * node.topology.sockets_per_board):
        yield f"it says that its cores are in {old.sockets} sockets, but they are in {sockets}"
    if not 0.9 * has <= memory <= has:
        yield f"it says {f'{memory} MB' if memory else 'nothing'} of memory, but there are {has} MB"
    if (count := sum(old.gpu_counts.values())) != len(node.gpus):
        yield f"it says {count} GPUs, but there are {len(node.gpus)}"
    if missing := [path for path, _ in old.gpu_files if path not in {gpu.device for gpu in node.gpus}]:
        yield f"it names {', '.join(missing)}, which no card has"
    whole = (gpu for gpu in node.gpus if not gpu.instance)
    for product, (kept, usual) in {gpu.card.name: (gpu.type, gpu_type(gpu.card, {})) for gpu in whole}.items():
        if kept != usual:
            yield f"its type for the {product} is {kept}, where ours would be {usual}; that name is kept"


def why_jobs_must_end(old: OldNode, node: Node) -> str | None:
    """A running job holds cores and cards by index. It survives less memory, and a type for an untyped card."""
    if old.processors != (node.cpus, node.topology.cores):
        return "its CPUs change"
    if any(gpu.instance for gpu in node.gpus):
        return "its MIG instances may be numbered anew"
    devices = [gpu.device for gpu in node.indexed]
    detected = [gpu.device for gpu in node.gpus][: sum(old.gpu_counts.values())]
    renamed = "" not in old.gpu_counts and old.gpu_counts != node.gpu_counts
    if (
        renamed
        or sum(old.gpu_counts.values()) != len(devices)
        or ([p for p, _ in old.gpu_files] or detected) != devices
    ):
        return "its GPUs or their order change"
    if any(name != "gpu" for name, _, _ in old.gres) or old.value("port"):
        return "it loses a setting that jobs rely on"
    return None


def differs_as_loaded(state: NodeState | None, node: Node) -> str | None:
    """slurm.conf may have been edited since slurmctld read it."""
    if state and (state.cpus, sum(state.gpus.values())) != (node.cpus, len(node.offered)):
        return "slurmctld runs with other CPUs or GPUs for it"
    return None


def changed_keys(old: OldConfig, files: Mapping[str, str], need: Need) -> list[str]:
    """The keys of that need whose value in force changes."""
    new = parse_slurm_conf(files["slurm.conf"]).settings

    def in_force(key: str, value: str) -> str:
        return value or keys.SLURM_DEFAULTS.get(key, "")

    return [
        setting.key
        for key, setting in (old.settings | new).items()
        if need_of(key) == need
        and key != "slurmctldhost"
        and not keys.same(in_force(key, old.value(key)), in_force(key, new[key].value if key in new else ""))
    ]
