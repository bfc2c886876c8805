"""The cluster-wide keys of slurm.conf and cgroup.conf: ours, merged with the administrator's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from labslurm.catalog.paths import Layout
from labslurm.catalog.series import SERIES
from labslurm.cluster.model import FENCE_GRES, Cluster, Controller
from labslurm.cluster.team_partitions import lends_nodes
from labslurm.errors import LabslurmError

LIST_KEYS = (
    *("AccountingStorageTRES", "GresTypes", "JobSubmitPlugins", "PrologFlags"),
    *("SchedulerParameters", "SlurmctldParameters"),
)
# Defaults that stand only until a feature sets the key.
_PLACEHOLDERS = ("MailProg",)
GRES_TYPES = ("gpu", FENCE_GRES)
_CONFINEMENT = dict.fromkeys(("ConstrainCores", "ConstrainRAMSpace", "ConstrainDevices"), "yes")
_NO_SWAP = {"ConstrainSwapSpace": "yes", "AllowedSwapSpace": "0"}
# As many as Slurm's default MaxJobCount. By default a cycle also ends at its interval, and starts over at any change.
_BACKFILL = "bf_max_job_test=10000,bf_max_time=60,bf_continue"
# Only backfill starts a job that is in all partitions and names its node.
_OFTEN = {"SchedulerParameters": f"{_BACKFILL},bf_interval=5"}
_ROUTING = {"JobSubmitPlugins": "all_partitions", **_OFTEN}
CGROUP_DEFAULTS = _CONFINEMENT | _NO_SWAP


@dataclass(frozen=True)
class Section:
    title: str
    settings: Mapping[str, str]
    # A comment for each of our values that is not obvious.
    reasons: Mapping[str, str] = field(default_factory=dict)
    # The keys that are lists whose items must stay, so that the administrator's are added to them.
    needed: tuple[str, ...] = ()


def sections(cluster: Cluster, layout: Layout, more: Sequence[Section] = ()) -> list[Section]:
    theirs = {key: value for key, value in cluster.settings.items() if key.lower() != "grestypes"}
    # Nodes with cards, or with excluded cards, do not start without these two.
    more_types = next((value for key, value in cluster.settings.items() if key not in theirs), None)
    gres_types = ",".join(dict.fromkeys([*GRES_TYPES, *filter(None, (more_types or "").split(","))]))
    defaults = [_giving_way(section, more) for section in _defaults(cluster, layout, gres_types)]
    return _merged(_each_key_once([*defaults, *more]), theirs, "slurm.settings")


def _giving_way(section: Section, more: Sequence[Section]) -> Section:
    taken = {key for other in more for key in other.settings if key in _PLACEHOLDERS}
    return replace(section, settings={key: value for key, value in section.settings.items() if key not in taken})


def default_settings() -> dict[str, str]:
    """Ours, for a cluster with no name or host."""
    nameless = Cluster("", Controller("", "", ""), (), (), {}, next(iter(SERIES.values())))
    return {key: value for section in sections(nameless, Layout()) for key, value in section.settings.items()}


def cgroup_sections(cluster: Cluster) -> list[Section]:
    ours = [
        Section("A job can use only the cores, memory and GPUs that it was given.", _CONFINEMENT),
        Section(
            "A job that outgrows its memory is killed, and does not go on in swap.",
            {**_NO_SWAP, **cluster.series.cgroup_settings},
        ),
    ]
    return _merged(ours, cluster.cgroup, "slurm.cgroup")


def _merged(ours: Sequence[Section], given: Mapping[str, str | None], origin: str) -> list[Section]:
    theirs = {key.lower(): (key, value) for key, value in given.items()}
    merged = []
    for section in ours:
        settings = {key: theirs.pop(key.lower(), (key, value))[1] for key, value in section.settings.items()}
        settings |= {key: _joined(section.settings[key], settings[key]) for key in section.needed if key in settings}
        reasons = {key: why for key, why in section.reasons.items() if settings[key] == section.settings[key]}
        merged.append(Section(section.title, _without_removed(settings), reasons))
    merged.append(Section(f"From {origin} in labslurm.yml", _without_removed(dict(sorted(theirs.values())))))
    return [section for section in merged if section.settings]


def _each_key_once(sections: Sequence[Section]) -> list[Section]:
    """Where two sections set a key that is a list, the first gets the items of both. On any other they must agree."""
    homes: dict[str, dict[str, str]] = {}
    result = []
    for section in sections:
        settings: dict[str, str] = {}
        for key, value in section.settings.items():
            home = homes.setdefault(key, settings)
            if home.setdefault(key, value) != value and key not in LIST_KEYS:
                raise LabslurmError(f"two features set {key}, to {home[key]} and to {value}", "Turn one of them off.")
            home[key] = value if home is settings else _joined(home[key], value)
        reasons = {key: why for key, why in section.reasons.items() if key in settings}
        result.append(replace(section, settings=settings, reasons=reasons))
    return result


def _joined(first: str, second: str | None) -> str:
    items: dict[str, str] = {}
    for item in filter(None, f"{first},{second or ''}".split(",")):
        items.setdefault(item.lower(), item)
    return ",".join(items.values())


def _without_removed(settings: Mapping[str, str | None]) -> dict[str, str]:
    return {key: value for key, value in settings.items() if value is not None}


def _defaults(cluster: Cluster, layout: Layout, gres_types: str) -> list[Section]:
    addresses = [cluster.controller.address, *(node.address for node in cluster.nodes)]
    return [
        Section(
            "Cluster",
            {
                "ClusterName": cluster.name,
                "SlurmctldHost": f"{cluster.controller.hostname}({cluster.controller.address})",
                "SlurmUser": "slurm",
                "AuthType": "auth/munge",
            },
        ),
        Section(
            "Network",
            {
                "SlurmctldPort": str(layout.slurmctld_port),
                "SlurmdPort": str(layout.slurmd_port),
                "SrunPortRange": f"{layout.srun_ports[0]}-{layout.srun_ports[1]}",
                **({"CommunicationParameters": "EnableIPv6"} if any(":" in address for address in addresses) else {}),
            },
            {"SrunPortRange": "Nodes connect back to srun, and a firewall needs to know where."},
        ),
        Section(
            "Files",
            {
                "StateSaveLocation": layout.state_dir,
                "SlurmdSpoolDir": layout.spool_dir,
                "SlurmctldLogFile": f"{layout.log_dir}/slurmctld.log",
                "SlurmdLogFile": f"{layout.log_dir}/slurmd.log",
                "SlurmctldPidFile": "/run/slurmctld/slurmctld.pid",
                "SlurmdPidFile": "/run/slurmd.pid",
                "MailProg": "/bin/true",
                "JobFileAppend": "1",
            },
            {
                "MailProg": "No mail is sent. Without a program here, slurmctld logs an error.",
                "JobFileAppend": "A job that is requeued, as after a node failure, keeps its earlier output.",
            },
        ),
        Section(
            "Scheduling: jobs share a node by cores, memory and GPUs",
            {
                "SchedulerType": "sched/backfill",
                "SelectType": "select/cons_tres",
                "SelectTypeParameters": "CR_Core_Memory",
                "GresTypes": gres_types,
                "EnforcePartLimits": "ANY",
                "ReturnToService": "2",
                "SchedulerParameters": _BACKFILL,
                # The plugin would put every job in spare, so with teams their wrappers name a job's partitions.
                **(_OFTEN if lends_nodes(cluster) else _ROUTING if cluster.routes_jobs else {}),
            },
            {
                "GresTypes": f"Excluded cards are listed as {FENCE_GRES}, which keeps jobs from them.",
                "EnforcePartLimits": "A job that is over its partition's limits is refused, not left to wait for ever.",
                "JobSubmitPlugins": "A job that names no partition starts in the first below that has room.",
                "SchedulerParameters": "Backfill looks at the whole queue, so a long one leaves no node idle.",
                "ReturnToService": "A node comes back by itself after a reboot. A drain stays.",
            },
        ),
        Section(
            "Confinement: see cgroup.conf",
            {"ProctrackType": "proctrack/cgroup", "TaskPlugin": "task/cgroup,task/affinity"},
        ),
    ]
