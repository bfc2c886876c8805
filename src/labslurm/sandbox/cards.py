"""The simulated graphics cards, and what a swap does to their identities."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace

from labslurm.errors import InputError


@dataclass(frozen=True)
class Model:
    product_name: str
    brand: str
    architecture: str
    pci_device: str
    memory_mib: int
    mig_capable: bool = False


MODELS = {
    "a100_80gb": Model("NVIDIA A100 80GB PCIe", "NVIDIA", "Ampere", "20b5", 81920, mig_capable=True),
    "p400": Model("Quadro P400", "Quadro", "Pascal", "1cb3", 2048),
    "rtx2080ti": Model("NVIDIA GeForce RTX 2080 Ti", "GeForce", "Turing", "1e07", 11264),
    "rtx3090": Model("NVIDIA GeForce RTX 3090", "GeForce", "Ampere", "2204", 24576),
    "rtx4090": Model("NVIDIA GeForce RTX 4090", "GeForce", "Ada Lovelace", "2684", 24564),
    "rtxa6000": Model("NVIDIA RTX A6000", "NVIDIA RTX", "Ampere", "2230", 49140),
    "t4": Model("Tesla T4", "NVIDIA", "Turing", "1eb8", 15360),
}
SLOTS = 16
_LAST_MINOR = 253  # The driver keeps 254 and 255 for itself.


@dataclass(frozen=True)
class Load:
    percent: int = 0
    memory_mib: int = 0
    celsius: int = 31


@dataclass(frozen=True)
class Card:
    model: str
    uuid: str
    pci_address: str
    minor: int
    load: Load = Load()


def fit(models: Sequence[str], before: Sequence[Card] = (), minors: Sequence[int] | None = None) -> list[Card]:
    """Fill the slots in order. A slot whose model stays the same keeps its very card."""
    if unknown := [model for model in models if model not in MODELS]:
        raise InputError(f"There is no simulated card called {unknown[0]!r}.", f"Choose from {', '.join(MODELS)}.")
    if len(models) > SLOTS:
        raise InputError(f"A host has {SLOTS} slots, not {len(models)}.", "Name fewer cards.")
    minors = range(len(models)) if minors is None else minors
    if not len(models) == len(minors) == len(set(minors)) or not all(0 <= minor <= _LAST_MINOR for minor in minors):
        raise InputError(
            f"The minor numbers do not fit {len(models)} card(s).",
            f"Give --minors a different number from 0 to {_LAST_MINOR} for each card.",
        )
    cards = []
    for slot, (model, minor) in enumerate(zip(models, minors, strict=True)):
        unchanged = slot < len(before) and before[slot].model == model
        new = Card(model, f"GPU-{uuid.uuid4()}", f"0000:{0x1A + 13 * slot:02x}:00.0", minor)
        cards.append(replace(before[slot], minor=minor) if unchanged else new)
    return cards


def parse_models(words: Sequence[str]) -> list[str]:
    models = [model for word in words for model in word.split(",")]
    return [] if models == ["none"] else models


def parse_minors(text: str) -> list[int]:
    try:
        return [int(word) for word in text.split(",")]
    except ValueError:
        raise InputError(f"{text!r} is not a list of minor numbers.", "Write it like --minors 1,0.") from None
