"""Small cards that are there to drive a screen, on which a training job would only run out of memory."""

from collections.abc import Collection, Sequence

from labslurm.cluster.gpu_type import gpu_type
from labslurm.config.model import Config
from labslurm.facts.gpus import Card, card_key

_LARGEST_DISPLAY_MB = 5 * 1024
# An 8 GB card reports a little less.
_SMALLEST_COMPUTE_MB = 7 * 1024


def find_display_cards(config: Config, node: str, cards: Sequence[Card]) -> list[Card]:
    """The small cards beside a large one, but for those that labslurm.yml names in any way."""
    excluded = {card_key(entry) for entry in config.options_for(node).exclude_gpus}
    sized = {card: card.memory_mb for card in cards if card.memory_mb and not card.keys & excluded}
    if max(sized.values(), default=0) < _SMALLEST_COMPUTE_MB:
        return []
    return [card for card, size in sized.items() if size <= _LARGEST_DISPLAY_MB and not _is_wanted(config, node, card)]


def left_out_cards(config: Config, node: str, cards: Sequence[Card], display_cards: Collection[str]) -> list[Card]:
    """The cards that no job gets. `display_cards` are the UUIDs of those taken for display cards when they came."""
    excluded = {card_key(entry) for entry in config.options_for(node).exclude_gpus}
    return [
        card
        for card in cards
        if card.keys & excluded or (card.uuid in display_cards and not _is_wanted(config, node, card))
    ]


def _is_wanted(config: Config, node: str, card: Card) -> bool:
    options = config.options_for(node)
    own_type = gpu_type(card, options.gpu_types, config.gpu_types)
    return (
        bool(card.keys & {card_key(entry) for entry in options.include_gpus})
        or own_type != gpu_type(card, {})
        or any(own_type in partition.gpus for partition in config.partitions.values())
    )
