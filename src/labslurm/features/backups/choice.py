"""What is chosen for the nightly backups, and kept in the record: what they hold, and where their copies go."""

from collections.abc import Collection
from typing import Any

from labslurm.cluster.power import may_power_down
from labslurm.cluster.record import Record, Stored
from labslurm.cluster.stored import Name, read_stored
from labslurm.errors import InputError
from labslurm.hostlist import fold
from labslurm.onhost.backup_nightly import PART


class Key(Stored):
    """The public half of the key that labslurm made, and whose machine got the other."""

    recipient: str
    made_by: str


class Chosen(Stored):
    # Read by the controller at night. It is here so that it always fits the record that is saved with it.
    items: tuple[dict[str, Any], ...] | None = None
    keeper: Name | None = None
    key: Key | None = None

    @property
    def is_on(self) -> bool:
        return self.items is not None


def chosen_in(record: Record) -> Chosen:
    return read_stored(Chosen, record.parts.get(PART, {}))


def with_chosen(record: Record, chosen: Chosen) -> Record:
    others = {name: kept for name, kept in record.parts.items() if name != PART}
    own = chosen.model_dump(mode="json", exclude_none=True)
    return record.but(parts={**others, PART: own} if own else others)


def recipients_of(record: Record, chosen: Chosen) -> list[str]:
    """None where nothing leaves the controller."""
    if not (chosen.keeper or record.config.backups.folder):
        return []
    return list(record.config.backups.recipients) or ([chosen.key.recipient] if chosen.key else [])


def choose_keeper(record: Record, before: str | None, present: Collection[str]) -> str | None:
    """One that stays on at night. It keeps the task for as long as it can, also while it is out of reach."""
    config = record.config.backups
    if config.folder:
        return None
    sleeping = set(may_power_down(record))
    able = [name for name, host in record.hosts.items() if not host.is_controller and name not in sleeping]
    if config.host:
        return _named(record, config.host, able)
    if before in able:
        return before

    def rank(name: str) -> tuple[bool, int]:
        hardware = record.hosts[name].hardware
        return name not in present, len(hardware.cards) if hardware else -1

    return min(able, key=rank, default=None)


def _named(record: Record, word: str, able: list[str]) -> str:
    names = {it.lower(): name for name, host in record.hosts.items() for it in (host.inventory_name, name)}
    name = names.get(word.lower())
    if name in able:
        return name
    why = "is the controller" if name == record.controller else "powers off when idle"
    raise InputError(
        f"backups.host names {word}, which {why if name else 'is not in the cluster'}",
        f"Name one of these, or remove that key: {fold(able)}." if able else "Remove that key.",
    )
