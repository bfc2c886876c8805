"""Which processor a PCI device hangs on."""

from __future__ import annotations

import glob
import re

from . import files


def cpus_of_each(system: str = "/sys/devices/system") -> list[set[int]]:
    """Ordered by their first CPUs, which is how hwloc, and so Slurm, numbers sockets."""
    lists = {files.text(path) for path in glob.glob(system + "/cpu/cpu[0-9]*/topology/core_siblings_list")}
    return sorted(filter(None, map(_cpus, lists)), key=min)


def near(device: str, sockets: list[set[int]]) -> list[bool]:
    local = _cpus(files.text(device + "/local_cpulist"))
    return [bool(local & cpus) for cpus in sockets]


def _cpus(text: str | None) -> set[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", text or "")
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}
