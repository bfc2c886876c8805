"""A host's processors and memory, as `slurmd -C` describes them."""

import re

from pydantic import BaseModel, ConfigDict

from labslurm.errors import HardwareError
from labslurm.hostlist import is_plain_name

_FIELDS = {
    "CPUs": "cpus",
    "Boards": "boards",
    "SocketsPerBoard": "sockets_per_board",
    "CoresPerSocket": "cores_per_socket",
    "ThreadsPerCore": "threads_per_core",
    "RealMemory": "memory_mb",
}
_NODE_NAME = re.compile(r"(?<!\S)NodeName=(\S*)")
_NUMBER = re.compile(r"(?<!\S)([A-Za-z]+)=([0-9]{1,12})(?!\S)")
_LONGEST_OUTPUT = 2**20
_REMEDY = "Run `slurmd -C` on that host; it should print one NodeName= line."


class Topology(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    cpus: int
    boards: int
    sockets_per_board: int
    cores_per_socket: int
    threads_per_core: int
    memory_mb: int

    @property
    def sockets(self) -> int:
        return self.boards * self.sockets_per_board

    @property
    def cores(self) -> int:
        return self.boards * self.sockets_per_board * self.cores_per_socket

    @property
    def usable_cpus(self) -> int:
        """Fewer than `cpus` on hybrid processors, because Slurm gives every core the same number of threads."""
        return self.cores * self.threads_per_core


def parse_slurmd_c(text: str) -> Topology:
    if len(text) > _LONGEST_OUTPUT:
        raise HardwareError("`slurmd -C` printed more than 1 MiB", _REMEDY)
    names = list(_NODE_NAME.finditer(text))
    if len(names) > 1:
        raise HardwareError(f"`slurmd -C` describes {len(names)} machines, not one", _REMEDY)
    # slurmd prints its line in pieces, so a logged error can land in the middle of it.
    numbers: dict[str, int] = {}
    for key, digits in _NUMBER.findall(text, names[0].start() if names else 0):
        numbers.setdefault(key, int(digits))
    if missing := [key for key in _FIELDS if not numbers.get(key)]:
        evidence = [repr(line[:200]) for line in text.strip().splitlines()[:3]]
        raise HardwareError(f"`slurmd -C` gave no usable {', '.join(missing)}", _REMEDY, evidence)
    topology = Topology(**{field: numbers[key] for key, field in _FIELDS.items()})
    if topology.usable_cpus > topology.cpus:
        raise HardwareError(
            f"`slurmd -C` counts {topology.cpus} CPUs, but its sockets, cores and threads make {topology.usable_cpus}",
            "Look for CPUs that are switched off with `lscpu --all --extended`.",
        )
    return topology


def reported_name(text: str) -> str | None:
    """The host's own short name, where the output has a usable one."""
    found = _NODE_NAME.search(text)
    return found[1] if found and is_plain_name(found[1]) else None
