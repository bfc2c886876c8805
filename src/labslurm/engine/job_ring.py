"""A test job whose processes connect from node to node over TCP."""

import random
import shlex
from collections.abc import Mapping, Sequence

from labslurm.catalog.bundle import AGENT
from labslurm.checks.network import JOB_PORTS_REMEDY

PATIENCE_SECONDS = 20


_EPHEMERAL = range(32768, 60000)


def ring_command(addresses: Mapping[str, str]) -> str:
    program = (AGENT / "ring.py").read_text()
    # Several, as any one may be in use on a node.
    ports = ",".join(map(str, random.sample(_EPHEMERAL, 3)))
    nodes = (f"{name}={address}" for name, address in addresses.items())
    return shlex.join(["python3", "-I", "-c", program, str(PATIENCE_SECONDS), ports, *nodes])


def judge_ring(names: Sequence[str], output: str) -> str | None:
    said = dict(line.partition(" ")[::2] for line in output.splitlines())
    failures = [f"{name} {said.get(name, 'said nothing')}" for name in names if said.get(name) != "connected"]
    return f"{'; '.join(failures[:3])}. {JOB_PORTS_REMEDY}" if failures else None
