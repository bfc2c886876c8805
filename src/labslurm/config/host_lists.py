"""Host lists as people type them: Slurm's gpu[01-04,07] and Ansible's gpu[01:04]."""

import re

from labslurm.hostlist import count

MOST_HOSTS = 10_000

_ANSIBLE_RANGE = re.compile(r"\[([0-9]{0,9}):([0-9]{1,9})(?::([1-9][0-9]{0,8}))?\]")
_BRACKETS = r"\[[0-9]{1,9}(?:-[0-9]{1,9})?(?:,[0-9]{1,9}(?:-[0-9]{1,9})?)*\]"
_ITEM = re.compile(rf"[A-Za-z0-9](?:[A-Za-z0-9_.-]|{_BRACKETS})*")
_TOO_MANY = f"names more than {MOST_HOSTS:,} hosts"


def normalise(text: str) -> str:
    """The list in Slurm's notation. Raises ValueError for anything else, and before expanding a huge range."""
    compact = ",".join(re.findall("[^ ,]+", text))
    if sum(len(_numbers(match)) for match in _ANSIBLE_RANGE.finditer(compact)) > MOST_HOSTS:
        raise ValueError(_TOO_MANY)
    slurm_text = _ANSIBLE_RANGE.sub(_as_slurm_range, compact)
    if not all(map(_ITEM.fullmatch, re.findall(r"(?:\[[^\[\]]*\]|[^,])+", slurm_text) or [""])):
        raise ValueError("must be a list of host names, such as gpu[01-04],bigmem")
    if count(slurm_text) > MOST_HOSTS:
        raise ValueError(_TOO_MANY)
    for ends in re.findall(r"([0-9]+)-([0-9]+)", " ".join(re.findall(_BRACKETS, slurm_text))):
        if len(ends[0]) != len(ends[1]) and any(end != str(int(end)) for end in ends):
            raise ValueError("has a range whose ends are padded differently; write it like gpu[01-12]")
    return slurm_text


def _numbers(match: re.Match[str]) -> range:
    return range(int(match[1] or 0), int(match[2]) + 1, int(match[3] or 1))


def _as_slurm_range(match: re.Match[str]) -> str:
    first = match[1] or "0"
    if match[3] is None or not _numbers(match):
        return f"[{first}-{match[2]}]"
    return "[" + ",".join(str(number).zfill(len(first)) for number in _numbers(match)) + "]"
