"""A hand-written slurm.conf and gres.conf, read as Slurm reads them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from labslurm.hostlist import expand
from labslurm.plan.conf_text import Settings, meaningful_lines, pairs_in, parse_gres_conf, with_earlier


@dataclass(frozen=True)
class OldNode:
    keys: Settings
    gres_lines: tuple[Settings, ...] = ()

    def value(self, *spellings: str) -> str:
        return next((self.keys[key].value for key in spellings if key in self.keys), "")

    def number(self, *spellings: str) -> int:
        value = self.value(*spellings)
        return int(value) if re.fullmatch("[0-9]{1,12}", value) else 0

    @property
    def sockets(self) -> int:
        """With what the line leaves out filled in by Slurm's rules."""
        cpus, boards = self.number("cpus", "procs"), self.number("boards") or 1
        per_socket, threads = self.number("corespersocket") or 1, self.number("threadspercore") or 1
        inferred = cpus // (per_socket * threads) if cpus % (per_socket * threads) == 0 else 0
        return boards * self.number("socketsperboard") or self.number("sockets") or inferred or boards

    @property
    def processors(self) -> tuple[int, int]:
        """Its CPUs and cores."""
        cpus, threads, sockets = self.number("cpus", "procs"), self.number("threadspercore") or 1, self.sockets
        cores = sockets * (self.number("corespersocket") or 1)
        return cpus if cpus in (sockets, cores) else cores * threads, cores

    @property
    def gres(self) -> list[tuple[str, str, int]]:
        """The name, type and count of each item of Gres=."""
        items = []
        for item in filter(None, re.sub(r"\(.*?\)|:no_consume", "", self.value("gres")).split(",")):
            name, *rest = item.split(":")
            count = rest.pop() if rest and re.fullmatch("[0-9]{1,12}[KMGTP]?", rest[-1]) else "1"
            items.append((name.lower(), rest[0] if rest else "", int(count.rstrip("KMGTP"))))
        return items

    @property
    def gpu_counts(self) -> dict[str, int]:
        """By type, which is empty for cards without one."""
        counts: dict[str, int] = {}
        for name, gpu_type, count in self.gres:
            if name == "gpu" and count:
                counts[gpu_type] = counts.get(gpu_type, 0) + count
        return counts

    @property
    def gpu_files(self) -> list[tuple[str, str]]:
        """Each device file and its type, in the order of Slurm's indices. Empty where they are detected."""
        listed = [
            (path, line["type"].value.lower() if "type" in line else "")
            for line in self.gres_lines
            if "file" in line and "name" in line and line["name"].value.lower() == "gpu"
            for path in expand(line["file"].value)
        ]
        return [
            (path, gpu_type)
            for gpu_type, count in self.gpu_counts.items()
            for path in [path for path, its_type in listed if gpu_type.lower() in ("", its_type)][:count]
        ]


@dataclass
class OldConfig:
    settings: Settings = field(default_factory=dict)
    cgroup: Settings = field(default_factory=dict)
    nodes: dict[str, OldNode] = field(default_factory=dict)
    partitions: dict[str, Settings] = field(default_factory=dict)
    node_sets: dict[str, Settings] = field(default_factory=dict)
    controllers: list[str] = field(default_factory=list)  # the primary first
    other_lines: list[str] = field(default_factory=list)

    def value(self, key: str) -> str:
        return self.settings[key].value if key in self.settings else ""

    def members(self, partition: str) -> list[str]:
        keys = self.partitions[partition]
        names = expand(keys["nodes"].value) if "nodes" in keys else []
        return list(dict.fromkeys(node for name in names for node in self._named(name)))

    def _named(self, name: str) -> list[str]:
        if name.upper() == "ALL":
            return list(self.nodes)
        if name not in self.node_sets:
            return [name]
        keys = {key: setting.value for key, setting in self.node_sets[name].items()}
        listed = expand(keys.get("nodes", ""))
        return [
            node
            for node, line in self.nodes.items()
            if node in listed
            or listed == ["ALL"]
            or keys.get("feature") in line.value("feature", "features").split(",")
        ]


def read_old_config(files: Mapping[str, str], gres_confs: Mapping[str, str]) -> OldConfig:
    """`gres_confs` has each node's own gres.conf, since they often differ. The controller's stands in for the rest."""
    old = OldConfig()
    defaults: dict[str, Settings] = {"nodename": {}, "partitionname": {}}
    gres_tables = {text: parse_gres_conf(text) for text in {files.get("gres.conf", ""), *gres_confs.values()}}
    for line in meaningful_lines(files.get("slurm.conf", "")):
        keys = pairs_in(line)
        kind = next(iter(keys), "")
        if kind in ("", "downnodes", "frontendname") or line.lower().startswith("include"):
            old.other_lines.append(line)
        elif kind == "nodeset":
            old.node_sets[keys[kind].value] = keys
        elif kind not in defaults:
            for key in keys.keys() & {"slurmctldhost", "controlmachine", "backupcontroller"}:
                place = 0 if key == "controlmachine" else len(old.controllers)
                old.controllers.insert(place, keys[key].value.partition("(")[0])
            old.settings |= with_earlier(keys, old.settings)
        elif (name := keys.pop(kind).value).upper() == "DEFAULT":
            defaults[kind] |= keys
        elif kind == "partitionname":
            old.partitions[name] = defaults[kind] | keys
        else:
            for node in expand(name):
                table = gres_tables[gres_confs.get(node) or files.get("gres.conf", "")]
                old.nodes[node] = OldNode(defaults[kind] | keys, (*table.get("", ()), *table.get(node, ())))
    for line in meaningful_lines(files.get("cgroup.conf", "")):
        old.cgroup |= pairs_in(line)
    return old
