"""systemd units, from `systemctl show`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    exists: bool = False
    active: bool = False
    enabled: bool = False
    # systemd declined to start it, as it does with a time service where the clock belongs to a container's host.
    declined: bool = False


def parse_units(names: Sequence[str], text: str) -> dict[str, Unit]:
    """systemctl answers in the order asked, and under its own name for a unit that was asked for by an alias."""
    blocks = [dict(line.partition("=")[::2] for line in block.splitlines()) for block in text.split("\n\n")]
    units = dict.fromkeys(names, Unit())
    for name, block in zip(names, blocks, strict=False):
        units[name] = Unit(
            exists=block.get("LoadState") == "loaded",
            active=block.get("ActiveState") in ("active", "reloading"),
            enabled=block.get("UnitFileState") in ("enabled", "alias", "static", "generated"),
            declined=block.get("ConditionResult") == "no" and block.get("ConditionTimestampMonotonic", "0") != "0",
        )
    return units
