"""Host lists as people type them: Slurm's gpu[01-04,07] and Ansible's gpu[01:04]."""

import math
import re

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

MOST_HOSTS = 10_000

_ANSIBLE_RANGE = re.compile(r"\[([0-9]{0,9}):([0-9]{1,9})(?::([1-9][0-9]{0,8}))?\]")
_BRACKETS = r"\[[0-9]{1,9}(?:-[0-9]{1,9})?(?:,[0-9]{1,9}(?:-[0-9]{1,9})?)*\]"
_ITEM = re.compile(rf"[A-Za-z0-9](?:[A-Za-z0-9_.-]|{_BRACKETS})*")
_TOO_MANY = f"names more than {MOST_HOSTS:,} hosts"


def normalise(text: str) -> str:
    """The list in Slurm's notation. Raises ValueError for anything else, and before expanding a huge range."""
    compact = re.sub(r" *, *", ",", text.strip(" "))
    slurm_text = re.sub(" +", ",", _ANSIBLE_RANGE.sub(_as_slurm_range, compact))
    total = 0
    for item in re.findall(r"(?:\[[^\[\]]*\]|[^,])+", slurm_text) or [""]:
        if not _ITEM.fullmatch(item):
            raise ValueError("must be a list of host names, such as gpu[01-04],bigmem")
        total += math.prod(_size(brackets) for brackets in re.findall(_BRACKETS, item))
    if total > MOST_HOSTS:
        raise ValueError(_TOO_MANY)
    slurm_text = re.sub(",+", ",", slurm_text).strip(",")
    try:
        expand(slurm_text)
    except NodeSetException:
        raise ValueError("has a range whose ends are padded differently; write it like gpu[01-12]") from None
    return slurm_text


def expand(host_list: str) -> list[str]:
    """The names in a normalised list."""
    return list(NodeSet(host_list, resolver=RESOLVER_NOGROUP))


def _as_slurm_range(match: re.Match[str]) -> str:
    first, last, step = match[1] or "0", match[2], match[3]
    if step is None or int(first) > int(last):
        return f"[{first}-{last}]"
    numbers = range(int(first), int(last) + 1, int(step))
    if len(numbers) > MOST_HOSTS:
        raise ValueError(_TOO_MANY)
    return "[" + ",".join(str(number).zfill(len(first)) for number in numbers) + "]"


def _size(brackets: str) -> int:
    size = 0
    for part in brackets[1:-1].split(","):
        first, _, last = part.partition("-")
        if int(last or first) < int(first):
            raise ValueError(f"has a range that runs backwards: {part}")
        size += int(last or first) - int(first) + 1
    return size
