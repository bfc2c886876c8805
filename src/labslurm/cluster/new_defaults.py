"""Defaults that are merely better: a cluster keeps those that there were when it was new, and is offered the rest.

Each is a key of labslurm.yml that is false in the model. `Record.defaults` names those that are true on a cluster
unless labslurm.yml says otherwise, so all code past `survey` reads the key and nothing else.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from labslurm.cluster.record import Record
from labslurm.spec.accounting import OWN_DATABASE_KEYS
from labslurm.spec.config import Config


@dataclass(frozen=True)
class NewDefault:
    key: str  # SECTION.NAME, and stored in records
    gain: str  # what turning it on does, for `doctor`
    # Whether it would do anything for this installed cluster.
    suits: Callable[[Record], bool]
    # Whether labslurm.yml has made a choice of its own that the default gives way to.
    yields: Callable[[Config], bool] = lambda config: False
    # Other keys of its section, which are false where it is the default that turns this one on.
    without: tuple[str, ...] = ()


NEW_DEFAULTS: tuple[NewDefault, ...] = (
    NewDefault(
        "accounting.enabled",
        "`sacct`, which submitit, Snakemake and Nextflow need, and fair share. It drains nothing",
        suits=lambda record: not record.config.accounting.enabled,
        yields=lambda config: config.slurm.names(*OWN_DATABASE_KEYS),
        # Whoever can submit without a database still can. An administrator who asks for one gets its limits too.
        without=("enforce",),
    ),
    NewDefault(
        "accounting.sampling",
        "each job's memory and CPU use in `sacct` and `sstat`. It waits until all nodes are empty",
        suits=lambda record: not record.config.accounting.sampling,
        yields=lambda config: config.slurm.names("JobAcctGatherType"),
    ),
)


def todays_defaults() -> tuple[str, ...]:
    return tuple(default.key for default in NEW_DEFAULTS)


def is_named(config: Config, key: str) -> bool:
    section, _, name = key.partition(".")
    return name in getattr(config, section).model_fields_set


def with_defaults(config: Config, keys: Iterable[str]) -> Config:
    """The config with each of these keys true, unless it names the key itself."""
    kept = set(keys)
    for default in NEW_DEFAULTS:
        if default.key in kept and not (is_named(config, default.key) or default.yields(config)):
            section, _, name = default.key.partition(".")
            values = {name: True, **{it: False for it in default.without if not is_named(config, f"{section}.{it}")}}
            config = config.model_copy(update={section: getattr(config, section).model_copy(update=values)})
    return config


def offers(config: Config, record: Record) -> list[NewDefault]:
    """What a new cluster would have and this one lacks. `config` is labslurm.yml, where either value ends an offer."""
    return [
        default
        for default in NEW_DEFAULTS
        if record.installed and default.key not in record.defaults and not is_named(config, default.key)
        if default.suits(record) and not default.yields(config)
    ]
