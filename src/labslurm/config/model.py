"""labslurm.yml as typed values. Every string here can be written into slurm.conf as it is."""

import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from labslurm.catalog.series import PATCHED_SERIES
from labslurm.config import host_lists, times, values
from labslurm.config.accounting import Accounting
from labslurm.config.backups import Backups
from labslurm.config.diagnosis import Doctor, Logs
from labslurm.config.hooks import Hooks
from labslurm.config.identity import Directory, NodeAccess
from labslurm.config.login import Login
from labslurm.config.monitoring import IdleGpus, Monitoring, Notify
from labslurm.config.power import PowerSaving
from labslurm.config.proxy import Proxy
from labslurm.config.report import Report
from labslurm.config.scheduling import Scheduling
from labslurm.config.section import Section
from labslurm.config.slurm_settings import EntryError
from labslurm.config.teams import SPARE, Spare, Team, TeamName, check_one_owner
from labslurm.config.updates import Updates
from labslurm.config.web import Web
from labslurm.config.workspace import Software, Storage
from labslurm.hostlist import expand


class Groups(Section):
    controller: values.InventoryGroup | None = Field(default=None, description="The group that holds the controller.")
    compute: values.InventoryGroup | None = Field(default=None, description="The group of hosts that run jobs.")
    login: values.InventoryGroup | None = Field(default=None, description="The group of hosts that people log in to.")


class Source(Section):
    path: values.FilePath | None = Field(default=None, description="A source archive on this machine.")
    url: values.WebAddress | None = Field(default=None, description="A source archive to download.")
    sha256: values.Sha256 | None = Field(default=None, description="The archive's digest; needed with path and url.")
    debian_mirror: values.WebAddress | None = Field(
        default=None, description="A Debian mirror to take Debian's patched source package from."
    )

    @model_validator(mode="after")
    def _one_checked_origin(self) -> Self:
        if [self.path, self.url, self.debian_mirror].count(None) != 2:
            raise ValueError("needs exactly one of path, url and debian_mirror")
        if self.debian_mirror is None and self.sha256 is None:
            raise ValueError("needs the archive's sha256, which sha256sum prints")
        if self.debian_mirror is not None and self.sha256 is not None:
            raise EntryError("sha256", "does not go with debian_mirror, where Debian's signature is checked instead")
        return self


class Slurm(Section):
    version: values.SeriesName = Field(
        default=PATCHED_SERIES,
        description="The Slurm series. Left out, a cluster keeps its own, and a new one gets a build with no known"
        " vulnerability: Debian's patched 24.11 if a host can fetch it, or else 26.05.",
    )
    source: Source | None = Field(default=None, description="Where Slurm's source comes from.")
    settings: values.SlurmSettings = Field(default={}, description="Any slurm.conf key; null removes one of ours.")
    cgroup: values.CgroupSettings = Field(default={}, description="Any cgroup.conf key; null removes one of ours.")

    def names(self, *keys: str) -> bool:
        """Whether `settings` sets or removes any of these keys of slurm.conf."""
        return not set(map(str.lower, keys)).isdisjoint(map(str.lower, self.settings))

    def setting(self, key: str) -> str | None:
        return next((value for name, value in self.settings.items() if name.lower() == key.lower()), None)


class Ids(Section):
    munge: values.AccountId | None = Field(default=None, description="The uid and gid of the munge account.")
    slurm: values.AccountId | None = Field(default=None, description="The uid and gid of the slurm account.")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.munge is not None and self.munge == self.slurm:
            raise EntryError("slurm", "must differ from ids.munge")
        return self


class Partition(Section):
    nodes: values.HostList | None = Field(default=None, description="Its nodes, such as gpu[01-04].")
    gpus: values.GpuTypes = Field(default=(), description="Take the nodes that have a GPU of one of these types.")
    exclude_nodes: values.HostList | None = Field(default=None, description="Nodes to leave out of it.")
    default: bool = Field(default=False, description="Whether jobs that name no partition go here.")
    max_time: values.TimeLimit | None = Field(default=None, description="The longest that a job may run.")
    default_time: values.TimeLimit | None = Field(default=None, description="The limit of a job that names none.")
    priority: values.Priority | None = Field(default=None, description="Jobs of a higher partition start first.")
    allow_groups: values.UnixGroups = Field(default=(), description="The Unix groups that may use it.")
    settings: values.PartitionSettings = Field(default={}, description="Any other key of a PartitionName= line.")

    @model_validator(mode="after")
    def _default_time_fits(self) -> Self:
        if self.default_time and self.max_time and times.seconds(self.default_time) > times.seconds(self.max_time):
            raise EntryError("default_time", f"is longer than max_time, {self.max_time}")
        return self

    def keys_of_teams(self) -> list[str]:
        """Those that it has, and that a team's partition cannot be given."""
        keys = [key for key in ("nodes", "gpus", "exclude_nodes", "default", "priority") if getattr(self, key)]
        return keys + [key for key in self.settings if key.lower() in ("allowaccounts", "preemptmode", "gracetime")]


class NodeOptions(Section):
    features: values.Features = Field(default=(), description="Words that jobs can ask for with --constraint.")
    exclude_gpus: values.Cards = Field(default=(), description="Cards that no job may use, by UUID or PCI address.")
    include_gpus: values.Cards = Field(default=(), description="Small cards that jobs are to use beside large ones.")
    smt: bool = Field(default=True, description="false turns off hardware threads; true leaves them as they are.")
    shards: int | None = Field(default=None, ge=2, le=64, description="How many small jobs may share each card.")
    gpu_types: dict[str, values.AnyGpuType] = Field(default={}, description="GPU types for these nodes alone.")
    settings: values.NodeSettings = Field(default={}, description="Any other key of a NodeName= line.")


class Config(Section):
    model_config = ConfigDict(title="labslurm.yml")

    cluster: values.ClusterName = Field(default="lab", description="The cluster's name.")
    network: values.Network | None = Field(default=None, description="The network to use, on hosts with several.")
    fast_network: values.Network | None = Field(
        default=None, description="A faster network that some hosts are on, for NFS and between a job's nodes."
    )
    # It is not recorded, as it says how to download and changes nothing on the hosts.
    proxy: Proxy | None = Field(default=None, exclude=True, description="The HTTP proxy for all downloads.")
    groups: Groups = Field(default=Groups(), description="The inventory's own group names.")
    slurm: Slurm = Field(default=Slurm(), description="Which Slurm to build, and its settings.")
    ids: Ids = Field(default=Ids(), description="The ids of the service accounts.")
    partitions: dict[values.PartitionName, Partition] = Field(default={}, description="Partitions by name.")
    nodes: dict[values.HostListKey, NodeOptions] = Field(default={}, description="Options by node or host list.")
    gpu_types: dict[str, values.GpuType] = Field(default={}, description="Your own GPU type for a product name.")
    scheduling: Scheduling = Field(default=Scheduling(), description="Where jobs go, and what is kept from them.")
    directory: Directory | None = Field(default=None, description="Where users and groups come from.")
    access: NodeAccess = Field(default=NodeAccess(), description="Who may SSH to compute nodes.")
    storage: Storage = Field(default=Storage(), description="Shared folders and scratch.")
    software: Software = Field(default=Software(), description="Modules, MPI, conda and more packages.")
    web: Web = Field(default=Web(), description="Notebooks and the cluster's pages in a browser.")
    accounting: Accounting = Field(default=Accounting(), description="Job records, fair share and a GPU limit.")
    teams: dict[TeamName, Team] = Field(default={}, description="Teams by name: their people, nodes and limits.")
    spare: Spare = Field(default=Spare(), description="The terms on which teams' nodes are borrowed.")
    report: Report = Field(default=Report(), description="The monthly report.")
    login: Login = Field(default=Login(), description="What one user may take of a login host.")
    hooks: Hooks = Field(default=Hooks(), description="Your own scripts, each run once on each host.")
    updates: Updates = Field(default=Updates(), description="Patching and rebooting the hosts.")
    power_saving: PowerSaving = Field(default=PowerSaving(), description="Power idle nodes off, and on for a job.")
    doctor: Doctor = Field(default=Doctor(), description="What `labslurm doctor` reports.")
    logs: Logs = Field(default=Logs(), description="The copy of each host's logs on the controller.")
    monitoring: Monitoring = Field(default=Monitoring(), description="Metrics and alerts.")
    notify: Notify = Field(default=Notify(), description="Where alerts and mail go.")
    idle_gpus: IdleGpus = Field(default=IdleGpus(), description="Jobs that hold cards and do not use them.")
    backups: Backups = Field(default=Backups(), description="The backup of each night.")

    @property
    def is_monitored(self) -> bool:
        return bool(self.notify.channels) if self.monitoring.enabled is None else self.monitoring.enabled

    @property
    def highest_gpu_limit(self) -> int | None:
        """What no user may go beyond, whatever their team."""
        common = self.accounting.max_gpus_per_user
        if common is None or (self.teams and self.spare.ignore_limits):
            return None
        return max([common, *(team.max_gpus_per_user or 0 for team in self.teams.values())])

    @property
    def samples_jobs(self) -> bool:
        """Whether anything needs to know what jobs do with their cards."""
        return self.is_monitored or self.notify.mail is not None or self.idle_gpus.warn_minutes is not None

    @property
    def team_partitions(self) -> tuple[str, ...]:
        """Those of the teams that own nodes, and the one through which others borrow them."""
        owners = [name for name, team in self.teams.items() if team.owns]
        return (*owners, SPARE) if owners else ()

    @model_validator(mode="before")
    @classmethod
    def _teams_need_database(cls, given: object) -> object:
        if isinstance(given, Mapping) and given.get("teams"):
            accounting = given.get("accounting") or {}
            if isinstance(accounting, Mapping) and accounting.get("enabled") is None:
                return {**given, "accounting": {**accounting, "enabled": True}}
        return given

    @field_validator("teams")
    @classmethod
    def _one_owner(cls, teams: dict[str, Team]) -> dict[str, Team]:
        check_one_owner(teams)
        return teams

    @model_validator(mode="after")
    def _nothing_undoes_teams(self) -> Self:
        if self.teams and not (self.accounting.enabled and self.accounting.enforce):
            raise EntryError("teams", "needs accounting, so `accounting.enabled` and `enforce` cannot be false")
        if self.team_partitions and self.slurm.names("PreemptType", "PreemptMode"):
            raise EntryError(
                "teams",
                "sets PreemptType and PreemptMode, so take them out of `slurm.settings`; a partition of your own "
                "whose jobs are to give way needs `PreemptMode: REQUEUE` in its `settings`",
            )
        if self.team_partitions and "all_partitions" in (self.slurm.setting("JobSubmitPlugins") or "").lower():
            raise EntryError("teams", f"does not go with the plugin all_partitions, which would put jobs in {SPARE}")
        for name in (name for name in self.team_partitions if name in self.partitions):
            if keys := self.partitions[name].keys_of_teams():
                raise EntryError("partitions", f"gives {name} `{keys[0]}`, which `teams` decides for that partition")
        return self

    @field_validator("proxy", mode="before", json_schema_input_type=Proxy | str | None)
    @classmethod
    def _empty_means_none(cls, proxy: object) -> object:
        return proxy or None

    @model_validator(mode="after")
    def _has_its_fast_network(self) -> Self:
        if self.fast_network is None and any(folder.fast_from for folder in self.storage.shared):
            raise EntryError("storage", "has a `fast_from`, which needs `fast_network`")
        return self

    @field_validator("partitions")
    @classmethod
    def _one_default(cls, partitions: dict[str, Partition]) -> dict[str, Partition]:
        defaults = [name for name, partition in partitions.items() if partition.default]
        if len(defaults) > 1:
            raise EntryError(defaults[1], f"cannot be the default partition, as {defaults[0]} already is")
        return partitions

    @field_validator("nodes", mode="before")
    @classmethod
    def _no_list_spelt_twice(cls, nodes: object) -> object:
        """gpu[0:3] and gpu[0-3] become one key, and the second would silently replace the first."""
        spellings: dict[str, str] = {}
        for key in map(str, nodes) if isinstance(nodes, Mapping) else ():
            try:
                first = spellings.setdefault(host_lists.normalise(key), key)
            except ValueError as error:
                raise EntryError(key, str(error)) from None
            if first != key:
                raise EntryError(key, f"repeats {first}")
        return nodes

    def entries_for(self, node_name: str) -> list[str]:
        """The keys of `nodes` that name this node. Each wins over those before it, which name more nodes."""
        short = node_name.lower().partition(".")[0]
        keys = [key for key in self.nodes if short in _names_in(key)]
        return sorted(keys, key=lambda key: -len(_names_in(key)))

    def options_for(self, node_name: str) -> NodeOptions:
        """The options of every entry in `nodes` that names this node, together."""
        keys = self.entries_for(node_name)
        ranked = [self.nodes[key] for key in keys]
        entries = [options for key, options in self.nodes.items() if key in keys] if len(keys) > 1 else ranked
        settings = {key.lower(): (key, value) for entry in ranked for key, value in entry.settings.items()}
        # Not validated again, as a record may hold what is refused today.
        return NodeOptions.model_construct(
            smt=all(entry.smt for entry in entries),
            features=tuple(dict.fromkeys(feature for entry in entries for feature in entry.features)),
            exclude_gpus=tuple(dict.fromkeys(card for entry in entries for card in entry.exclude_gpus)),
            include_gpus=tuple(dict.fromkeys(card for entry in entries for card in entry.include_gpus)),
            shards=next((entry.shards for entry in reversed(ranked) if entry.shards), None),
            gpu_types={product: name for entry in ranked for product, name in entry.gpu_types.items()},
            settings=dict(settings.values()),
        )

    def rivals_for(self, node_name: str) -> Iterator[tuple[str, str, str, str]]:
        """Two entries, a section and a key on which they disagree, where the winner is no exception to the other."""
        entries = self.entries_for(node_name)
        for section in ("settings", "gpu_types"):
            winners: dict[str, tuple[str, str, str]] = {}
            for entry in reversed(entries):
                for key, value in getattr(self.nodes[entry], section).items():
                    winner, spelling, chosen = winners.setdefault(key.lower(), (entry, key, value))
                    if value != chosen and winner != entry and not _names_in(winner) < _names_in(entry):
                        yield entry, winner, section, spelling


@cache
def _names_in(host_list: str) -> frozenset[str]:
    return frozenset(name.partition(".")[0] for name in expand(host_list.lower()))


def json_schema() -> dict[str, Any]:
    """The schema for editors."""
    schema = Config.model_json_schema()
    for section in (schema, *schema["$defs"].values()):
        section["type"] = ["object", "null"]
        for key in section["properties"].values():
            key.pop("title", None)
            # An empty key means its default.
            if kinds := key.get("type"):
                key["type"] = [*([kinds] if isinstance(kinds, str) else kinds), "null"]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
