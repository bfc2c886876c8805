"""What the controller remembers between runs."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property, wraps
from typing import Self, TypeVar

from pydantic import BaseModel, ConfigDict, JsonValue, field_validator

from labslurm.catalog.paths import Layout
from labslurm.catalog.series import SERIES
from labslurm.cluster.hardware import Hardware
from labslurm.cluster.migrations import MIGRATIONS
from labslurm.cluster.stored import (
    NAME,
    Address,
    Digest,
    Name,
    NameOrEmpty,
    NewerContents,
    Series,
    Version,
    damaged,
    read_stored,
)
from labslurm.config.model import Config
from labslurm.config.recorded import recorded_config
from labslurm.errors import LabslurmError, NewerFormat

# Raise it whenever a record can hold what the last release would not accept, and add a fixture of the new format.
FORMAT = 3
Result = TypeVar("Result")
GENERATIONS_KEPT = 100


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class AccountIds(Stored):
    uid: int
    gid: int


class Build(Stored):
    """A source, its patches and our options. The id is their digest; each platform has its own archive."""

    id: Name
    series: Series
    version: Version
    origin: str
    source_sha256: Digest
    patch_sha256s: tuple[Digest, ...] = ()
    fixes: tuple[str, ...] = ()

    def archive(self, platform: str) -> str:
        return f"slurm-{self.id}-{platform}.tar.gz"


class HostRecord(Stored):
    inventory_name: str
    address: Address
    fast_address: Address | None = None  # in `fast_network`
    hostname: str
    fqdn: str | None = None
    is_controller: bool = False
    is_login: bool = False
    partitions: tuple[str, ...] = ()
    hardware: Hardware | None = None  # None where it does not compute
    display_cards: tuple[str, ...] = ()  # the UUIDs of the cards that were taken for such when they came
    gpu_sockets: dict[str, int] = {}  # by PCI address, where that is known
    verified: bool = False
    behind: bool = False


class Generation(Stored):
    number: int
    time: str
    author: str
    command: str
    changes: tuple[str, ...]
    config: dict[str, JsonValue]  # As it was stored: only a rollback to it reads it.


class Restore(Stored):
    """The backup that the controller was last rebuilt from."""

    backup_id: Name
    finished: bool = False
    moved_from: Name | None = None  # where it is the last backup of a controller that moves


class Rotation(Stored):
    """A change of the munge key that has been decided, and that the next run finishes."""

    old_key_digest: str  # tells the key that is to go from the one that replaces it
    behind_before: tuple[str, ...] = ()


class Record(Stored):
    format: int = FORMAT
    cluster_id: Name
    layout: Layout = Layout()
    ids: dict[Name, AccountIds] = {}
    build: Build | None = None
    # The digest of each packed build, by its name, from when it was compiled or first used.
    archives: dict[Name, Digest] = {}
    hosts: dict[Name, HostRecord] = {}
    former_nodes: tuple[Name, ...] = ()  # which labslurm.yml and earlier generations may still name
    former_controllers: dict[Name, int] = {}  # hosts, with when each stopped being it
    # In the inventory but with no node. Such a partition is empty, where one with no group has every node.
    empty_partition_groups: tuple[str, ...] = ()
    # The settings and the files of the last change that ended with healthy daemons.
    config: Config = Config()
    files: dict[Name, str] = {}
    # What each feature has chosen, by its name. No secrets.
    parts: dict[str, dict[str, JsonValue]] = {}
    # The keys of labslurm.yml that are true here unless it says otherwise: see new_defaults.py.
    defaults: tuple[str, ...] = ()
    # Those in use, and those that are kept empty for the jobs that were submitted to them.
    share_partitions: tuple[str, ...] = ()
    generations: tuple[Generation, ...] = ()
    restore: Restore | None = None
    # In each host's munge stamp, so that one which missed a rotation shows. Random, and empty until the first.
    key_id: NameOrEmpty = ""
    rotation: Rotation | None = None

    @field_validator("config", mode="wrap")
    @classmethod
    def _as_recorded(cls, given: object, _: object) -> Config:
        return given if isinstance(given, Config) else recorded_config(given)

    @property
    def installed(self) -> bool:
        return bool(self.generations)

    @property
    def restoring(self) -> bool:
        return self.restore is not None and not self.restore.finished

    @cached_property
    def controller(self) -> str:
        return next(name for name, host in self.hosts.items() if host.is_controller)

    @cached_property
    def file_server(self) -> str:
        """The host that serves the shared folders which have no `from`."""
        named = (self.config.storage.server or self.controller).lower()
        return next((name for name in self.hosts if name.lower() in (named, named.partition(".")[0])), named)

    @cached_property
    def nodes(self) -> Mapping[str, Hardware]:
        return {name: host.hardware for name, host in self.hosts.items() if host.hardware}

    @property
    def chosen_build(self) -> Build:
        if self.build is None:
            raise LabslurmError("the cluster is not installed", "Run `labslurm install`.")
        return self.build

    @property
    def prefix(self) -> str:
        return f"{self.layout.builds_dir}/{self.chosen_build.id}"

    def ports(self, name: str) -> list[tuple[int, int]]:
        """The ranges of TCP ports on which a host must be reachable from the others."""
        given = {key.lower(): value for key, value in self.config.slurm.settings.items()}
        host, layout = self.hosts[name], self.layout
        wanted = [
            (host.is_controller, given.get("slurmctldport") or str(layout.slurmctld_port)),
            (host.hardware is not None, given.get("slurmdport") or str(layout.slurmd_port)),
            (True, given.get("srunportrange") or "-".join(map(str, layout.srun_ports))),
        ]
        ranges = [re.fullmatch(r"(\d+)(?:-(\d+))?", text) for needed, text in wanted if needed]
        return [(int(found[1]), int(found[2] or found[1])) for found in ranges if found]

    def but(self, **changes: object) -> Self:
        changed = self.model_copy(update=changes)
        for cached in vars(changed).keys() - type(self).model_fields.keys():
            del vars(changed)[cached]
        return changed

    def with_hosts(self, names: Collection[str], **changes: object) -> Self:
        hosts = {name: host.model_copy(update=changes) if name in names else host for name, host in self.hosts.items()}
        return self.but(hosts=hosts)

    def with_generation(self, time: str, author: str, command: str, changes: tuple[str, ...]) -> Self:
        number = self.generations[-1].number + 1 if self.generations else 1
        config = self.config.model_dump(mode="json")
        new = Generation(number=number, time=time, author=author, command=command, changes=changes, config=config)
        return self.but(generations=(*self.generations, new)[-GENERATIONS_KEPT:])


def parse_record(content: bytes) -> Record:
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            raise NewerFormat("the cluster's record", stored["format"])
        while stored["format"] != FORMAT:
            stored = {**MIGRATIONS[stored["format"]](stored), "format": stored["format"] + 1}
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(str(error)) from None
    record = read_stored(Record, stored)
    if record.build and record.build.series > max(SERIES):
        raise NewerContents(f"Slurm {record.build.series}")
    _check_whole(record)
    return record


def _check_whole(record: Record) -> None:
    if not re.fullmatch(NAME, record.config.cluster, re.ASCII):
        raise damaged("config.cluster: is not a plain name")
    for key, folder in record.layout:
        if isinstance(folder, str) and (".." in folder.split("/") or not folder.isprintable()):
            raise damaged(f"layout.{key}: is not a plain path")


def once_per_record(make: Callable[[Record], Result]) -> Callable[[Record], Result]:
    """For what each host's tasks need, and takes a look at every host. Only the last record's is kept."""
    last: list[tuple[Record, Result]] = []

    @wraps(make)
    def remembering(record: Record) -> Result:
        kept = next((it for it in last if it[0] is record), None) or (record, make(record))
        last[:] = [kept]
        return kept[1]

    return remembering
