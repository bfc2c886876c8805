"""Defaults that are merely better: a cluster keeps those that there were when it was new, and is offered the rest.

Each is a key of labslurm.yml that is false in the model. `Record.defaults` names those that are true on a cluster
unless labslurm.yml says otherwise, so all code past `survey` reads the key and nothing else.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from labslurm.cluster.record import Record
from labslurm.spec.config import Config


@dataclass(frozen=True)
class NewDefault:
    key: str  # SECTION.NAME, and stored in records
    gain: str  # what turning it on does, for `doctor`
    # Whether it would do anything for this installed cluster.
    suits: Callable[[Record], bool]


NEW_DEFAULTS: tuple[NewDefault, ...] = ()


def todays_defaults() -> tuple[str, ...]:
    return tuple(default.key for default in NEW_DEFAULTS)


def is_named(config: Config, key: str) -> bool:
    section, _, name = key.partition(".")
    return name in getattr(config, section).model_fields_set


def with_defaults(config: Config, keys: Iterable[str]) -> Config:
    """The config with each of these keys true, unless it names the key itself."""
    for key in set(keys).intersection(todays_defaults()):
        if not is_named(config, key):
            section, _, name = key.partition(".")
            config = config.model_copy(update={section: getattr(config, section).model_copy(update={name: True})})
    return config


def offers(config: Config, record: Record) -> list[NewDefault]:
    """What a new cluster would have and this one lacks. `config` is labslurm.yml, where either value ends an offer."""
    return [
        default
        for default in NEW_DEFAULTS
        if record.installed and default.key not in record.defaults and not is_named(config, default.key)
        if default.suits(record)
    ]
