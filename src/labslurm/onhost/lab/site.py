"""What `lab` knows of the cluster that Slurm does not. The role lab_command writes the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

PATH = "/etc/labslurm-lab.json"
# Also where `lab` is another program.
PROGRAM = "/usr/local/bin/labslurm-lab"


class Site(NamedTuple):
    cluster: str = "cluster"
    gpu_memory_mb: Mapping[str, Mapping[str, int]] = {}  # by node, and then by type
    has_containers: bool = False
    has_jupyter: bool = False  # on the nodes, for the web site's notebooks
    shared_folders: Sequence[str] = ()
    quota_folders: Sequence[str] = ()
    open_ports: Sequence[int] = (60001, 63000)  # the first and last that a node's firewall opens to the other hosts


def load(path: str = PATH) -> Site:
    """Without the file, `lab` shows less."""
    import json  # Only here, since `lab why` starts sooner without it.

    try:
        with open(path, encoding="utf-8") as file:
            stored = json.load(file)
    except (OSError, ValueError):
        return Site()
    return Site(**{key: stored[key] for key in Site._fields if key in stored})
