"""The hardware that a cluster has accepted for a node, and what counts as a change to it."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from labslurm.cluster.gpu_type import gpu_type
from labslurm.cluster.mig_profile import profile
from labslurm.facts.gpus import Card
from labslurm.facts.topology import Topology

_SMALLEST_MARGIN_MB = 1024
_LARGEST_MARGIN_MB = 16 * 1024
# Well under any memory module, so that losing one is never taken for drift.
_LARGEST_DRIFT_MB = 1024


class Hardware(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    topology: Topology
    cards: tuple[Card, ...] = ()


def real_memory(memory_mb: int) -> int:
    """The memory that jobs may have. The rest, always under a quarter, is for the OS and for drift."""
    margin = min(max(memory_mb // 32, _SMALLEST_MARGIN_MB), _LARGEST_MARGIN_MB, memory_mb // 5)
    # Rounding lets machines of one model, which differ by a few MB, share a line.
    step = min(1024, 1 << max(0, memory_mb.bit_length() - 7))
    return (memory_mb - margin) // step * step


def accept(previous: Hardware | None, seen: Hardware) -> Hardware:
    """`seen`, but with the previous values wherever the difference is mere drift."""
    if previous is None:
        return seen
    topology = seen.topology
    if _is_drift(previous.topology.memory_mb, topology.memory_mb):
        topology = topology.model_copy(update={"memory_mb": previous.topology.memory_mb})
    known = {_identity(card): card for card in previous.cards}
    return Hardware(topology=topology, cards=tuple(known.get(_identity(card), card) for card in seen.cards))


def describe_change(old: Hardware, new: Hardware) -> list[str]:
    new = accept(old, new)
    lines = []
    if _processors(old.topology) != _processors(new.topology):
        lines.append(f"CPUs: {_processors(old.topology)} -> {_processors(new.topology)}")
    before, after = old.topology.memory_mb, new.topology.memory_mb
    if before != after:
        warning = " (a large drop: possibly a dead DIMM)" if before - after > _LARGEST_DRIFT_MB else ""
        lines.append(f"memory: {before} MB -> {after} MB{warning}")
    old_cards = {card.uuid: card for card in old.cards}
    new_uuids = {card.uuid for card in new.cards}
    lines += [f"GPU removed: {_card(card)}" for card in old.cards if card.uuid not in new_uuids]
    for card in new.cards:
        if card.uuid not in old_cards:
            lines.append(f"GPU added: {_card(card)}")
        elif card != old_cards[card.uuid]:
            lines.append(f"GPU changed: {_card(old_cards[card.uuid])} -> {_card(card)}")
    return lines


def count_instances(cards: Iterable[Card]) -> int:
    return sum(len(card.instances) for card in cards)


def describe_instances(card: Card) -> str:
    """Nothing for a whole card."""
    counts = Counter(profile(card, instance) for instance in card.instances)
    ids = ",".join(f"{instance.gpu_instance}/{instance.compute_instance}" for instance in card.instances)
    return f" with MIG instances {', '.join(f'{n} x {name}' for name, n in counts.items())} (ids {ids})" if ids else ""


def _is_drift(accepted_mb: int, seen_mb: int) -> bool:
    offered = real_memory(accepted_mb)
    tolerance = min((accepted_mb - offered) // 2, _LARGEST_DRIFT_MB)
    return abs(seen_mb - accepted_mb) <= tolerance and offered * 4 > seen_mb * 3


def _identity(card: Card) -> tuple[object, ...]:
    """Leaves out the name and the memory, which a driver update or ECC changes on the same card."""
    instances = tuple(
        (it.gpu_instance, it.compute_instance, it.minors, it.multiprocessors, profile(card, it))
        for it in card.instances
    )
    return card.uuid, card.pci_address, card.minor, gpu_type(card, {}), instances


def _processors(topology: Topology) -> str:
    return (
        f"{topology.cpus} ({topology.boards}:{topology.sockets_per_board}:{topology.cores_per_socket}:"
        f"{topology.threads_per_core} boards:sockets:cores:threads)"
    )


def _card(card: Card) -> str:
    return f"{card.name} ({card.uuid}, PCI {card.pci_address}, minor {card.minor}){describe_instances(card)}"
