"""The name by which jobs ask for a card, as in `--gres=gpu:rtx3090:1`.

Users write these names into their scripts, so a card's type must never change, whatever a driver calls it.
"""

import re
from collections.abc import Mapping

from labslurm.cluster.mig_profile import profile
from labslurm.facts.gpus import Card
from labslurm.facts.mig import Instance

UNNAMED = "unnamed"

# Words that drivers have added and dropped over the years.
_FILLER = frozenset({"nvidia", "gpu", "generation", "edition", "with", "design", "workstation"})
_BRANDS = frozenset({"geforce", "tesla", "quadro"})
_PLACEHOLDERS = ("", "graphics device", "unknown")
# People say these as part of the model: rtx2080ti, rtx6000ada.
_MODEL_ENDINGS = frozenset({"ti", "super", "d", "ada"})
_PACKAGING = re.compile(r"sxm[0-9]*|hbm[0-9]*e?")
_SIZE = re.compile(r"[0-9]+gb")
# Models that exist in a second size under the same name. Only that size shows in the type.
_SECOND_SIZE_GB = {
    "gtx1050": 3,
    "rtx2060": 12,
    "rtx2080ti": 22,
    "rtx3050": 6,
    "rtx3060": 8,
    "rtx3080": 12,
    "rtx3080_laptop": 16,
    "rtx4060ti": 16,
    "rtx4090": 48,
    "rtx4090d": 48,
    "rtx5060ti": 16,
    "m40": 24,
}
_SIZES_GB = (1, 2, 3, 4, 5, 6, 8, 10, 11, 12, 16, 20, 22, 24, 32, 40, 48, 64, 72, 80, 96, 128, 144, 192, 288)


def gpu_type(card: Card, overrides: Mapping[str, str], *weaker: Mapping[str, str]) -> str:
    """Overrides are keyed by the driver's name for a card, or by the type that it would get."""
    derived = _derive(card)
    for table in filter(None, (overrides, *weaker)):
        same_product = (new for name, new in table.items() if _product(name) == _product(card.name))
        if chosen := table.get(card.name) or table.get(derived) or next(same_product, None):
            return chosen
    return derived


def instance_type(card: Card, instance: Instance, *overrides: Mapping[str, str]) -> str:
    """Its card's type and its profile. An override of its own is keyed by that, with either type of the card."""
    names = [f"{name}_{profile(card, instance)}" for name in (gpu_type(card, {}, *overrides), _derive(card))]
    return next((table[name] for table in overrides for name in names if name in table), names[0])


def _derive(card: Card) -> str:
    words = _product(card.name)
    size = _nominal_gb(card.memory_mb) if card.memory_mb else None
    if " ".join(words) in _PLACEHOLDERS:
        return f"{UNNAMED}_{size}gb" if size else UNNAMED
    sizes = [word for word in words if _SIZE.fullmatch(word)]
    # Where the name gives no size, "PCIe" is all that tells an H100 or H800 from its faster namesake.
    words = [word for word in words if word not in sizes and not (sizes and word == "pcie")]
    length = next((index + 1 for index, word in enumerate(words) if re.search("[0-9]", word)), min(len(words), 2))
    model = "".join(words[:length] + [word for word in words[length:] if word in _MODEL_ENDINGS])
    if not model[:1].isalpha():
        model = f"gpu{model}"  # Slurm would read a number as a count.
    name = "_".join([model, *(word for word in words[length:] if word not in _MODEL_ENDINGS), *sizes])
    return f"{name}_{size}gb" if size and _SECOND_SIZE_GB.get(name) == size else name


def _product(name: str) -> list[str]:
    spelt = re.sub(r"(?<=[0-9]) gb\b", "gb", name.lower().replace("max-q", "maxq"))
    words = [word for word in re.findall("[a-z0-9]+", spelt) if word not in _FILLER and not _PACKAGING.fullmatch(word)]
    unbranded = [word for word in words if word not in _BRANDS]
    return unbranded if unbranded and unbranded[0][0].isalpha() else words


def _nominal_gb(memory_mb: int) -> int:
    """The size on the box. ECC and the driver each keep some of it, up to an eighth in all."""
    at_least = memory_mb * 0.99 / 1024
    return next((size for size in _SIZES_GB if size >= at_least), -(-memory_mb // (64 * 1024)) * 64)
