"""Defaults that are merely better: a cluster keeps those that there were when it was new, and is offered the rest.

Each is a key of labslurm.yml that is false in the model. `Record.defaults` names those that are true on a cluster
unless labslurm.yml says otherwise, so all code past `survey` reads the key and nothing else.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from labslurm.cluster.assemble import cluster_of
from labslurm.cluster.display_cards import find_display_cards
from labslurm.cluster.record import Record
from labslurm.cluster.time_limits import has_endless_jobs
from labslurm.config.accounting import OWN_DATABASE_KEYS
from labslurm.config.model import Config
from labslurm.errors import LabslurmError


@dataclass(frozen=True)
class Offer:
    key: str
    gain: str  # what setting it does, for `doctor`


@dataclass(frozen=True)
class NewDefault(Offer):
    """Its key is SECTION.NAME, and is stored in records."""

    # Whether it would do anything for this installed cluster.
    suits: Callable[[Record], bool]
    # Whether labslurm.yml has made a choice of its own that the default gives way to.
    yields: Callable[[Config], bool] = lambda config: False
    # Other keys of its section, which are false where it is the default that turns this one on.
    without: tuple[str, ...] = ()


def _turned_on(config: Config, key: str, without: Iterable[str] = ()) -> Config:
    section, _, name = key.partition(".")
    values = {name: True, **{it: False for it in without if not is_named(config, f"{section}.{it}")}}
    return config.model_copy(update={section: getattr(config, section).model_copy(update=values)})


def _scheduling(name: str, gain: str) -> NewDefault:
    key = f"scheduling.{name}"

    def changes_a_line(record: Record) -> bool:
        try:
            before, after = cluster_of(record), cluster_of(record.but(config=_turned_on(record.config, key)))
        except LabslurmError:
            return False  # `doctor` reports that by itself.
        return (before.nodes, before.partitions) != (after.nodes, after.partitions)

    return NewDefault(key, gain, changes_a_line)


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
    _scheduling("reserve_for_gpus", "jobs without GPUs can no longer leave a node's cards without cores"),
    _scheduling("reserve_for_controller", "jobs leave cores and memory to the controller's daemons"),
    _scheduling("gpu_affinity", "a job gets the cores of its card's own socket first"),
    _scheduling("small_nodes_first", "CPU nodes fill before GPU nodes, and small cards before large ones"),
    _scheduling("share_partitions", "a job on a large node gets that node's share, and not the smallest node's"),
    NewDefault(
        "login.limits",
        "one user can no longer take all the memory or CPUs of a login host. It ends no process",
        suits=lambda record: not record.config.login.limits,
    ),
    NewDefault(
        "scheduling.reservations",
        "`labslurm reserve`, and no job is killed when its reservation ends. It drains nothing",
        suits=lambda record: bool(record.nodes),
        yields=lambda config: config.slurm.names("ResvOverRun"),
    ),
)
# No record holds this one: it ends jobs, so only labslurm.yml may say it, which `init` does.
_TIME_LIMITS = Offer(
    "scheduling.max_time",
    "with a limit such as 7d, short jobs fill gaps and waiting jobs get a start time. INFINITE declines it",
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
            config = _turned_on(config, default.key, default.without)
    return config


def offers(config: Config, record: Record) -> list[Offer]:
    """What a new cluster would have and this one lacks. `config` is labslurm.yml, where either value ends an offer."""
    keys = [
        default
        for default in NEW_DEFAULTS
        if record.installed and default.key not in record.defaults and not is_named(config, default.key)
        if default.suits(record) and not default.yields(config)
    ]
    cards = [
        Offer(f"nodes.{name}.exclude_gpus", f"with {card.pci_address}, no job lands on its small {card.name}")
        for name, hardware in record.nodes.items()
        for card in find_display_cards(config, name, hardware.cards)
        if card.uuid not in record.hosts[name].display_cards
    ]
    limits = [_TIME_LIMITS] if record.installed and record.nodes and has_endless_jobs(config) else []
    return [*keys, *limits, *cards]
