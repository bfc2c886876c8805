"""What a job gets when it names no memory or CPUs.

Slurm has these defaults for a partition and not for a node, and it treats them as demands. So each is the share on
the partition's poorest node: any more, and that node could not run all its CPUs or GPUs at once.
"""

from collections.abc import Mapping, Sequence

from labslurm.cluster.model import Node

_MEMORY_DEFAULTS = ("defmempercpu", "defmempernode", "defmempergpu")


def job_defaults(nodes: Sequence[Node], chosen: Mapping[str, str | None]) -> dict[str, str]:
    """The defaults of a partition that the administrator's settings, `chosen` by lower-case key, leave to us."""
    if not nodes:
        return {}
    gpu_nodes = [node for node in nodes if node.offered]
    defaults = {}
    if "defmempercpu" not in chosen and not chosen.get("defmempernode"):
        limits = (_memory(node, chosen) // node.job_cpus for node in nodes)
        defaults["DefMemPerCPU"] = max(1, _capped(min(limits), chosen, "maxmempercpu"))
    if not gpu_nodes:
        return {key: str(value) for key, value in defaults.items()}

    memory_per_cpu = defaults.get("DefMemPerCPU") or _number(chosen, "defmempercpu")
    if "defcpupergpu" not in chosen and (cpus := min(_cpu_share(node, memory_per_cpu, chosen) for node in gpu_nodes)):
        defaults["DefCpuPerGPU"] = cpus
    cpus_per_gpu = defaults.get("DefCpuPerGPU") or _number(chosen, "defcpupergpu") or 1
    memory_share = min(_memory_share(node, chosen) for node in gpu_nodes)
    # Slurm wants DefMemPerGPU free on a node even for a job with a small --mem, which leaves GPUs idle.
    # It is therefore set only where the memory that comes with a GPU's CPUs is far from that GPU's share.
    is_ours = not any(key in chosen for key in (*_MEMORY_DEFAULTS, "maxmempercpu"))
    if is_ours and not 0.75 * memory_share <= cpus_per_gpu * memory_per_cpu <= memory_share:
        defaults["DefMemPerGPU"] = max(1, memory_share)
    return {key: str(value) for key, value in defaults.items()}


def gpu_default(settings: Mapping[str, str]) -> tuple[int, int]:
    """The CPUs and the memory that a partition's line gives a job which names only one GPU."""
    given = {key.lower(): value for key, value in settings.items()}
    cpus = _number(given, "defcpupergpu") or 1
    return cpus, _number(given, "defmempergpu") or cpus * _number(given, "defmempercpu")


def _cpu_share(node: Node, memory_per_cpu: int, chosen: Mapping[str, str | None]) -> int:
    """Whole cores, because a job that has one thread of a core has them all."""
    cpus = _capped(node.job_cpus, chosen, "maxcpuspernode")
    if memory_per_cpu:
        cpus = min(cpus, _memory(node, chosen) // memory_per_cpu)
    threads = node.topology.threads_per_core
    return min(cpus // threads // len(node.offered) * threads, _kept_cpus(node) or cpus)


def _memory_share(node: Node, chosen: Mapping[str, str | None]) -> int:
    memory = _memory(node, chosen)
    return min(memory // len(node.offered), memory * _kept_cpus(node) // node.job_cpus or memory)


def _kept_cpus(node: Node) -> int:
    """A job that asks for no more than is kept for its GPUs never waits for a job without. 0 if that is too little."""
    kept = node.cpus_kept_per_gpu
    return kept if 3 * kept * len(node.offered) >= node.job_cpus else 0


def _memory(node: Node, chosen: Mapping[str, str | None]) -> int:
    return _capped(node.job_memory, chosen, "maxmempernode")


def _capped(value: int, chosen: Mapping[str, str | None], key: str) -> int:
    return min(value, _number(chosen, key) or value)


def _number(chosen: Mapping[str, str | None], key: str) -> int:
    """0 for no limit, however that is spelt."""
    value = chosen.get(key) or ""
    return int(value) if value.isdecimal() else 0
