"""From an old config to the keys of labslurm.yml that keep it."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from labslurm.catalog.paths import Layout
from labslurm.catalog.slurm_keys import REPEATABLE, REPEATABLE_SINCE
from labslurm.cluster.gpu_type import gpu_type
from labslurm.config import slurm_settings, times, values
from labslurm.facts.gpus import Card
from labslurm.hostlist import fold
from labslurm.phases.adoption import job_terms, keys
from labslurm.phases.adoption.folders import own_folders
from labslurm.phases.adoption.old_config import OldConfig, OldNode
from labslurm.plan.conf_text import Setting, Settings
from labslurm.render.settings import CGROUP_DEFAULTS, default_settings

_PARTITION_FIELDS = {"maxtime": "max_time", "defaulttime": "default_time", "prioritytier": "priority"}
_TAKEN_FROM_THE_HOST = re.compile(
    "cpus|procs|boards|sockets|socketsperboard|corespersocket|threadspercore|realmemory|gres|nodeaddr|nodehostname"
    "|features?|state|reason"
)


@dataclass
class Carried:
    config: dict[str, Any] = field(default_factory=dict)
    layout: Layout = field(default_factory=Layout)
    old_layout: Layout = field(default_factory=Layout)
    left_behind: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)

    @property
    def moved_folders(self) -> dict[str, tuple[str, str]]:
        """The old and the new place, by the key in slurm.conf."""
        places = {
            "StateSaveLocation": (self.old_layout.state_dir, self.layout.state_dir),
            "SlurmdSpoolDir": (self.old_layout.spool_dir, self.layout.spool_dir),
        }
        return {key: (old, new) for key, (old, new) in places.items() if old != new}

    def keep(self, settings: Sequence[Setting], check: Callable[[object], object], where: str = "") -> dict[str, Any]:
        """Those of the settings that labslurm.yml can hold."""
        kept: dict[str, Any] = {}
        for setting in settings:
            try:
                check({setting.key: setting.value})
                why = keys.why_not_carried(setting.key.lower(), setting.value)
            except slurm_settings.EntryError as error:
                why = f"it {error}"
            if why:
                shown = "..." if setting.key.lower().endswith("pass") else setting.value
                self.left_behind.append(f"{where}{setting.key}={shown}: {why}")
            else:
                kept[setting.key] = (
                    int(setting.value) if re.fullmatch("0|[1-9][0-9]{0,9}", setting.value) else setting.value
                )
        return kept


def carry(
    old: OldConfig,
    series: str,
    cards: Mapping[str, Sequence[Card]],
    memory_mb: Mapping[str, int] | None = None,
    has_default: bool = False,
) -> Carried:
    """`cards` and `memory_mb` have what the old nodes that stay really have.

    `has_default` is whether labslurm.yml names a default partition already.
    """
    carried = Carried(layout=own_folders(_layout(old), len(old.controllers) > 1), old_layout=_layout(old))
    slurm = {"version": series, "settings": _settings(old, series, carried), "cgroup": _cgroup(old, carried)}
    everywhere, by_node = _gpu_types(old, cards, carried)
    config: dict[str, Any] = {
        "cluster": old.value("clustername").lower(),
        "slurm": {key: value for key, value in slurm.items() if value},
        "partitions": {name: keep for name in old.partitions if (keep := _partition(old, name, cards, carried))},
        "nodes": _nodes(old, by_node, carried),
        "gpu_types": everywhere,
    }
    defaults = [partition for partition in config["partitions"].values() if partition.get("default")]
    for partition in defaults[:-1]:
        del partition["default"]  # In Slurm the last one wins.
    job_terms.keep_idle_nodes(config, old, cards)
    carried.changes += job_terms.fit_memory_defaults(config, old, memory_mb or {})
    carried.changes += () if has_default else job_terms.name_a_default(config)
    carried.changes += job_terms.other_changes(old)
    carried.config = {key: value for key, value in config.items() if value}
    carried.left_behind += (f"{line}: labslurm.yml has no such lines" for line in old.other_lines)
    if backups := old.controllers[1:]:
        carried.left_behind.append(
            f"the backup controller {fold(backups)}: labslurm runs one, so its slurmctld is stopped"
        )
    if gone := old.nodes.keys() - cards.keys():
        carried.left_behind.append(f"NodeName={fold(gone)}: not in the inventory; `add-node` brings one back")
    return carried


def _layout(old: OldConfig) -> Layout:
    def given(key: str) -> str:
        return old.value(key) or keys.SLURM_DEFAULTS[key]

    firsts = {daemon: re.match("[0-9]{1,5}", given(f"{daemon}port")) for daemon in ("slurmctld", "slurmd")}
    ports = {f"{daemon}_port": first[0] for daemon, first in firsts.items() if first}
    folders = {"state_dir": given("statesavelocation"), "spool_dir": given("slurmdspooldir")}
    return Layout.model_validate({**ports, **{name: path.rstrip("/") or "/" for name, path in folders.items()}})


def _settings(old: OldConfig, series: str, carried: Carried) -> dict[str, Any]:
    ours = {key.lower(): value for key, value in default_settings().items()}
    given = {"slurmuser": Setting("SlurmUser", keys.SLURM_DEFAULTS["slurmuser"]), **old.settings}
    for key in sorted(given.keys() & REPEATABLE) if series < REPEATABLE_SINCE else ():
        *earlier, last = given[key].value.split(",")
        why = f"Slurm {series} runs only the last such line"
        carried.left_behind += (f"{given[key].key}={program}: {why}" for program in earlier)
        given[key] = Setting(given[key].key, last)
    differing = [
        setting
        for key, setting in given.items()
        if key not in (*keys.ABSORBED, *keys.MOVED_LOGS, *map(str.lower, carried.moved_folders))
        and setting.value
        and not keys.same(setting.value, ours.get(key) or keys.SLURM_DEFAULTS.get(key, ""))
    ]
    unset = [key for key in keys.LEFT_TO_SLURM if not old.value(key.lower())]
    if old.value("healthcheckprogram") and not old.value("healthcheckinterval"):
        unset.append("HealthCheckInterval")
    more_gres = [name for name in old.value("grestypes").split(",") if name not in ("", "gpu")]
    return {
        **carried.keep(differing, slurm_settings.for_slurm_conf),
        # A waiting job that asks for one would otherwise lose that wish, and run without.
        **({"GresTypes": ",".join(more_gres)} if more_gres else {}),
        **dict.fromkeys(unset),
    }


def _cgroup(old: OldConfig, carried: Carried) -> dict[str, Any]:
    ours = {key.lower(): value for key, value in CGROUP_DEFAULTS.items()}
    # Without task/cgroup the limits are idle, so ours can stand ready for the day when it is turned on.
    in_force = "cgroup" in old.value("taskplugin").lower()
    differing = [
        setting
        for key, setting in old.cgroup.items()
        if key not in ours or (in_force and not keys.same(setting.value, ours[key]))
    ]
    unset = [
        key for key in CGROUP_DEFAULTS if in_force and key.startswith("Constrain") and key.lower() not in old.cgroup
    ]
    return {**carried.keep(differing, slurm_settings.for_cgroup_conf, "cgroup.conf: "), **dict.fromkeys(unset)}


def _partition(old: OldConfig, name: str, staying: Mapping[str, object], carried: Carried) -> dict[str, Any] | None:
    members = [node for node in old.members(name) if node in staying]
    if not members:
        carried.left_behind.append(f"PartitionName={name}: it has no nodes")
        return None
    line: Settings = {
        key: setting
        for key, setting in old.partitions[name].items()
        if not keys.same(setting.value, keys.PARTITION_DEFAULTS.get(key, ""))
    }
    partition: dict[str, Any] = {"nodes": "ALL" if line.pop("nodes").value.upper() == "ALL" else fold(members)}
    if "default" in line and line.pop("default").value.lower() in ("yes", "true", "up", "1"):
        partition["default"] = True
    if "allowgroups" in line:
        partition["allow_groups"] = line.pop("allowgroups").value.split(",")
    partition |= {ours: line.pop(key).value for key, ours in _PARTITION_FIELDS.items() if key in line}
    for key in ("max_time", "default_time"):
        if times.is_ambiguous(partition.get(key, "")):
            partition[key] = times.spell(int(times.seconds(partition[key])))
    if times.seconds(partition.get("default_time", "0")) > times.seconds(partition.get("max_time", "INFINITE")):
        del partition["default_time"]  # Slurm too falls back on the maximum.
    settings = carried.keep(list(line.values()), slurm_settings.for_partition, f"PartitionName={name} ")
    return partition | ({"settings": settings} if settings else {})


def _nodes(old: OldConfig, gpu_types: Mapping[str, Mapping[str, str]], carried: Carried) -> dict[str, Any]:
    equal: list[tuple[dict[str, Any], list[str]]] = []
    for name, own_types in gpu_types.items():
        node = old.nodes[name]
        rest = [setting for key, setting in node.keys.items() if not _TAKEN_FROM_THE_HOST.fullmatch(key)]
        options = {
            "features": list(filter(None, node.value("feature", "features").split(","))),
            "gpu_types": dict(own_types),
            "settings": carried.keep(rest, slurm_settings.for_node, f"NodeName={name} "),
        }
        if other_gres := sorted({kind for kind, _, _ in node.gres} - {"gpu"}):
            carried.left_behind.append(f"NodeName={name} Gres={','.join(other_gres)}: labslurm configures only GPUs")
        if any(line.keys() & {"cores", "cpus", "links", "flags"} for line in node.gres_lines):
            carried.left_behind.append(f"gres.conf of {name}: Cores, Links and Flags are not written")
        if options := {key: value for key, value in options.items() if value}:
            group = next((names for other, names in equal if other == options), None)
            if group is None:
                equal.append((options, group := []))
            group.append(name)
    return {fold(names): options for options, names in equal}


def _gpu_types(
    old: OldConfig, cards: Mapping[str, Sequence[Card]], carried: Carried
) -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """The names that hold for a product on every node, and each node's own."""
    names: dict[str, dict[str, str]] = defaultdict(dict)
    derived = {card.name: gpu_type(card, {}) for node_cards in cards.values() for card in node_cards}
    for node, node_cards in cards.items():
        for card in node_cards:
            if name := old_type(old.nodes[node], card):
                names[card.name].setdefault(node, name)
        if lost := old.nodes[node].gpu_counts.keys() - {"", *(by_node.get(node) for by_node in names.values())}:
            why = "no card there has it, or one product has two"
            carried.left_behind.append(f"NodeName={node} GPU type {', '.join(sorted(lost))}: {why}")
    everywhere: dict[str, str] = {}
    own: dict[str, dict[str, str]] = {node: {} for node in cards}
    for product, by_node in names.items():
        first, *others = dict.fromkeys(by_node.values())
        for node, name in by_node.items():
            if name == derived[product]:
                continue
            is_common = not others and re.fullmatch(values.GOOD_GPU_TYPE, first)
            (everywhere if is_common else own[node])[product] = name
    return everywhere, own


def old_type(node: OldNode, card: Card) -> str:
    """The type by which jobs ask for a card today. Empty where it has none, or only its MIG instances have."""
    if card.instances:
        return ""
    types = sorted(node.gpu_counts, key=len, reverse=True)
    if listed := dict(node.gpu_files).get(f"/dev/nvidia{card.minor}"):
        return listed
    # AutoDetect takes the longest type that is part of the driver's name for the card.
    detected = next((name for name in types if name.lower() in card.name.lower().replace(" ", "_")), None)
    return detected or (types[0] if len(types) == 1 else "")
