"""Finding the nodes that labslurm.yml names."""

from collections.abc import Mapping
from difflib import get_close_matches

from labslurm.errors import InputError
from labslurm.hostlist import expand, fold


def named_nodes(host_list: str, known: Mapping[str, str], where: str) -> list[str]:
    """`known` has Slurm's names by lower-case spelling. As in the inventory, a domain is ignored."""
    names = []
    for given in expand(host_list):
        name = known.get(given.lower()) or known.get(given.lower().partition(".")[0])
        if name is None:
            nearest = get_close_matches(given.lower(), known, n=1, cutoff=0.5)
            hint = f"Did you mean {known[nearest[0]]}? " if nearest else ""
            raise InputError(
                f"{where} in labslurm.yml names {given}, which is not a compute node",
                f"{hint}The compute nodes are {fold(known.values()) or 'none'}.",
            )
        names.append(name)
    return names
