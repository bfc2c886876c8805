"""What the controller remembers between runs."""

import json
import re
from collections.abc import Callable, Collection
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from labslurm.catalog import paths
from labslurm.catalog.paths import Layout
from labslurm.cluster.hardware import Hardware
from labslurm.errors import LabslurmError, NewerFormat
from labslurm.spec.config import Config

# Raise it whenever a record can hold what the last release would not accept, and add a fixture of the new format.
FORMAT = 2
GENERATIONS_KEPT = 100


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class AccountIds(Stored):
    uid: int
    gid: int


class Build(Stored):
    """A source, its patches and our options. The id is their digest; each platform has its own archive."""

    id: str
    series: str
    version: str
    origin: str
    source_sha256: str
    patch_sha256s: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()

    def archive(self, platform: str) -> str:
        return f"slurm-{self.id}-{platform}.tar.gz"


class HostRecord(Stored):
    inventory_name: str
    address: str
    hostname: str
    fqdn: str | None = None
    is_controller: bool = False
    is_login: bool = False
    partitions: tuple[str, ...] = ()
    hardware: Hardware | None = None  # None where it does not compute
    verified: bool = False
    behind: bool = False


class Generation(Stored):
    number: int
    time: str
    author: str
    command: str
    changes: tuple[str, ...]
    config: Config


class Restore(Stored):
    """The backup that the controller was last rebuilt from."""

    backup_id: str
    finished: bool = False


class Rotation(Stored):
    """A change of the munge key that has been decided, and that the next run finishes."""

    old_key_digest: str  # tells the key that is to go from the one that replaces it
    behind_before: tuple[str, ...] = ()


class Record(Stored):
    format: int = FORMAT
    cluster_id: str
    layout: Layout = Layout()
    ids: dict[str, AccountIds] = {}
    build: Build | None = None
    hosts: dict[str, HostRecord] = {}
    former_nodes: tuple[str, ...] = ()  # which labslurm.yml and earlier generations may still name
    # The settings and the files of the last change that ended with healthy daemons.
    config: Config = Config()
    files: dict[str, str] = {}
    # What each part has chosen, by its name. No secrets.
    parts: dict[str, dict[str, JsonValue]] = {}
    # The keys of labslurm.yml that are true here unless it says otherwise: see new_defaults.py.
    defaults: tuple[str, ...] = ()
    generations: tuple[Generation, ...] = ()
    restore: Restore | None = None
    # In each host's munge stamp, so that one which missed a rotation shows. Random, and empty until the first.
    key_id: str = ""
    rotation: Rotation | None = None

    @property
    def installed(self) -> bool:
        return bool(self.generations)

    @property
    def restoring(self) -> bool:
        return self.restore is not None and not self.restore.finished

    @property
    def controller(self) -> str:
        return next(name for name, host in self.hosts.items() if host.is_controller)

    @property
    def nodes(self) -> dict[str, Hardware]:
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
        return self.model_copy(update=changes)

    def with_hosts(self, names: Collection[str], **changes: object) -> Self:
        hosts = {name: host.model_copy(update=changes) if name in names else host for name, host in self.hosts.items()}
        return self.but(hosts=hosts)

    def with_generation(self, time: str, author: str, command: str, changes: tuple[str, ...]) -> Self:
        number = self.generations[-1].number + 1 if self.generations else 1
        new = Generation(number=number, time=time, author=author, command=command, changes=changes, config=self.config)
        return self.but(generations=(*self.generations, new)[-GENERATIONS_KEPT:])


# From each earlier format to the next. Format 2 only adds fields, whose defaults are what format 1 meant.
_MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: lambda stored: stored}


def parse_record(content: bytes) -> Record:
    try:
        stored = json.loads(content)
        if stored["format"] > FORMAT:
            raise NewerFormat("the cluster's record", stored["format"])
        while stored["format"] != FORMAT:
            stored = {**_MIGRATIONS[stored["format"]](stored), "format": stored["format"] + 1}
        return Record.model_validate(stored)
    except (ValueError, KeyError, TypeError) as error:
        detail = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
        raise LabslurmError(
            f"{paths.RECORD} on the controller is damaged: {detail}",
            f"Copy {paths.RECORD}.previous over it, then run `labslurm install`.",
        ) from None
