"""What `lab` knows of the cluster that Slurm does not. The role lab_command writes the file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

PATH = "/etc/labslurm-lab.json"


class Site(NamedTuple):
    cluster: str = "cluster"
    gpu_memory_mb: Mapping[str, Mapping[str, int]] = {}  # by node, and then by type
    apptainer: str = ""  # its path, where the cluster has containers


def load(path: str = PATH) -> Site:
    """Without the file, `lab` shows less."""
    try:
        with open(path, encoding="utf-8") as file:
            stored = json.load(file)
    except (OSError, ValueError):
        return Site()
    return Site(**{key: stored[key] for key in Site._fields if key in stored})
