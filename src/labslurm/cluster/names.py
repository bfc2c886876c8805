"""Finding the nodes that labslurm.yml names."""

from collections.abc import Mapping
from difflib import get_close_matches

from labslurm.errors import InputError
from labslurm.hostlist import expand, fold


def named_nodes(host_list: str, known: Mapping[str, str | None], where: str) -> list[str]:
    """`known` has Slurm's names by lower-case spelling, and None for a node that was removed. A domain is ignored."""
    names = []
    for given in expand(host_list):
        spelling = given.lower() if given.lower() in known else given.lower().partition(".")[0]
        if spelling not in known:
            present = {key: name for key, name in known.items() if name}
            nearest = get_close_matches(given.lower(), present, n=1, cutoff=0.5)
            hint = f"Did you mean {present[nearest[0]]}? " if nearest else ""
            raise InputError(
                f"{where} in labslurm.yml names {given}, which is not a compute node",
                f"{hint}The compute nodes are {fold(present.values()) or 'none'}.",
            )
        if name := known[spelling]:
            names.append(name)
    return names
