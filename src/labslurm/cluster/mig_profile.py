"""NVIDIA's name for the size of a MIG instance, such as 3g.40gb, which `nvidia-smi -q -x` does not give.

These names are part of GPU types, so a name that a card has had must never change.
"""

import re
from math import ceil

from labslurm.facts.gpus import Card
from labslurm.facts.mig import Instance

# By model: the compute slices that go with each number of multiprocessors.
_SLICES = {
    r"\bA(30|100|800)\b": {14: 1, 28: 2, 42: 3, 56: 4, 98: 7},
    r"\b(H100|H200|H800|GH200)\b": {14: 1, 16: 1, 26: 1, 30: 2, 32: 2, 46: 3, 60: 3, 62: 4, 64: 4, 114: 7, 132: 7},
}
_MEMORY_SLICES = 8


def memory_fraction(card: Card, instance: Instance) -> float:
    """Of its card's memory, in whole slices: the driver keeps a little of each."""
    return min(1, ceil(_MEMORY_SLICES * instance.memory_mb / (card.memory_mb or instance.memory_mb)) / _MEMORY_SLICES)


def sharers(card: Card, instance: Instance) -> int:
    """The compute instances in its GPU instance, itself among them."""
    return sum(other.gpu_instance == instance.gpu_instance for other in card.instances)


def profile(card: Card, instance: Instance) -> str:
    """`c` for `g` where it shares its memory with others, and a count of multiprocessors where slices are unknown."""
    gigabytes = int(memory_fraction(card, instance) * ceil((card.memory_mb or instance.memory_mb) / 1024) + 0.5)
    table = next((table for model, table in _SLICES.items() if re.search(model, card.name)), {})
    if slices := table.get(instance.multiprocessors):
        return f"{slices}{'c' if sharers(card, instance) > 1 else 'g'}.{gigabytes}gb"
    return f"{instance.multiprocessors}sm.{gigabytes}gb"
