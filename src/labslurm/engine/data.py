"""What a host has beyond its roles' files: leftovers that go with it, and data that stays."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from labslurm.catalog import paths
from labslurm.catalog.paths import Layout
from labslurm.cluster import backup
from labslurm.cluster.backup import Item
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.restoring import Restoring, Store

Kind = Literal["state", "directory", "other"]


@dataclass(frozen=True)
class Leftovers:
    # Files, and folders with all that is in them. A name may be a pattern.
    paths: tuple[str, ...] = ()
    # Folders that go only if nothing else is in them.
    folders: tuple[str, ...] = ()
    # Packages that hook into the system just by being installed.
    packages: tuple[str, ...] = ()
    hosts: Collection[str] | None = None  # None for all that leave


@dataclass(frozen=True)
class DataSet:
    """Data that outlives the cluster. A flag can delete the kinds "state" and "directory"."""

    title: str
    folder: str
    kind: Kind = "other"
    # Where the folder may hold more than this data, the patterns of the names that are its own.
    names: tuple[str, ...] = ("*",)
    # Of data that only the controller has: what a backup saves, and what a restore replaces.
    backup: tuple[Item, ...] = field(default=(), compare=False)
    before_backup: Callable[[Context, Record], None] = field(default=lambda *_: None, compare=False)
    restore: Callable[[Restoring], Iterable[Store]] = field(default=lambda _: (), compare=False)


_STATE_FILES = """
    assoc_mgr_state assoc_usage clustername dbd.messages fed_mgr_state front_end_state heartbeat job_state
    last_config_lite last_tres node_state part_state priority_last_decay_ran qos_usage resv_state trigger_state
"""


def slurm_data(layout: Layout, is_controller: bool) -> Iterable[DataSet]:
    if is_controller:
        # An adopted cluster may keep its state in /var/spool itself.
        names = (*(name + end for name in _STATE_FILES.split() for end in ("", ".old", ".new")), "hash.[0-9]")
        yield DataSet("Slurm's state, with the queue", layout.state_dir, "state", names)
        yield DataSet("backups, with the keys in them", paths.BACKUPS)
    yield DataSet("Slurm's logs", layout.log_dir)
    yield DataSet("the Slurm from before the cluster was adopted", paths.ADOPTED)


def data_of(ctx: Context, record: Record, is_controller: bool = True) -> list[DataSet]:
    features = (it for feature in ctx.features for it in feature.data(record, is_controller))
    return [*slurm_data(record.layout, is_controller), *features]


def backup_items(ctx: Context, record: Record) -> Iterator[Item]:
    # The state comes before the features' data, so that the database knows every user who has a job in it.
    yield Item(backup.STATE, "state", record.layout.state_dir)
    yield Item(backup.RECORD, "file", paths.RECORD)
    yield Item(backup.MUNGE_KEY, "file", paths.MUNGE_KEY)
    yield Item(backup.CONFIG, "folder", record.layout.config_dir)
    if build := record.build:
        for name in (build.source_sha256, *build.patch_sha256s, build.archive("*")):
            yield Item(backup.BUILDS, "matches", f"{paths.ARCHIVES}/{name}")
    yield from (item for data in data_of(ctx, record) for item in data.backup)
