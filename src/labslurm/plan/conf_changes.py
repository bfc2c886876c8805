"""What it takes to go from one generation of the config files to another."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from labslurm.plan.conf_needs import Need, need_of
from labslurm.plan.conf_text import Setting, Settings, differing, meaningful_lines, parse_gres_conf, parse_slurm_conf

# Every other key of a node's line describes what jobs there were given.
_HARMLESS_NODE_KEYS = {
    *("nodeaddr", "nodehostname", "feature", "features", "weight", "tresweights", "state", "reason"),
    "restrictedcorespergpu",
}
# These flags of gres.conf only choose the variables that new steps get.
_ENVIRONMENT_FLAGS = re.compile(r"\w+_env(,\w+_env)*", re.IGNORECASE)


@dataclass(frozen=True)
class ConfChange:
    need: Need
    # What changed: a slurm.conf key, `NodeName=NAME`, `PartitionName=NAME` or the name of a file.
    keys: dict[str, Need] = field(default_factory=dict)
    # Nodes in both generations whose CPUs, memory or GPUs differ, so that jobs running there are unsafe.
    reshaped_nodes: frozenset[str] = frozenset()
    # Slurm kills the jobs of these, the waiting ones of a partition too.
    removed_nodes: frozenset[str] = frozenset()
    removed_partitions: frozenset[str] = frozenset()


def compare(old: Mapping[str, str], new: Mapping[str, str], reload_adds_nodes: bool = False) -> ConfChange:
    if not old.get("slurm.conf"):
        return ConfChange(Need.RESTART, dict.fromkeys(new, Need.RESTART))
    before, after = parse_slurm_conf(old["slurm.conf"]), parse_slurm_conf(new["slurm.conf"])
    cards_before, cards_after = (_cards(files.get("gres.conf", "")) for files in (old, new))
    spellings = before.settings | after.settings
    keys = {spellings[key].key: need_of(key) for key in differing(before.settings, after.settings)}
    by_reload = after.nodes.keys() - before.nodes.keys() if reload_adds_nodes else set()
    for name in before.nodes | after.nodes:
        if before.nodes.get(name) != after.nodes.get(name):
            keys[f"NodeName={name}"] = Need.RELOAD if name in by_reload else Need.RESTART
    for name in before.partitions | after.partitions:
        if before.partitions.get(name) != after.partitions.get(name):
            keys[f"PartitionName={name}"] = Need.RELOAD
    for name in sorted({*old, *new} - {"slurm.conf"}):
        if list(meaningful_lines(old.get(name, ""))) != list(meaningful_lines(new.get(name, ""))):
            keys[name] = Need.RESTART
    if "gres.conf" in keys and by_reload:
        lines_before, lines_after = (parse_gres_conf(files.get("gres.conf", "")) for files in (old, new))
        if lines_before == {name: lines for name, lines in lines_after.items() if name not in by_reload}:
            keys["gres.conf"] = Need.RELOAD
    if before.other_lines != after.other_lines:
        keys["slurm.conf"] = Need.RESTART
    elif not keys and old["slurm.conf"] != new["slurm.conf"]:
        # The daemons compare a hash of the whole file, comments included, and log errors where it differs.
        keys["slurm.conf"] = Need.RELOAD
    return ConfChange(
        need=max(keys.values(), default=Need.NOTHING),
        keys=keys,
        reshaped_nodes=frozenset(
            name
            for name in before.nodes.keys() & after.nodes.keys()
            if set(differing(before.nodes[name], after.nodes[name])) - _HARMLESS_NODE_KEYS
            or cards_before.get(name) != cards_after.get(name)
        ),
        removed_nodes=frozenset(before.nodes.keys() - after.nodes.keys()),
        removed_partitions=frozenset(before.partitions.keys() - after.partitions.keys() - {"DEFAULT"}),
    )


def _cards(gres_conf: str) -> dict[str, list[Settings]]:
    """What each node's lines say that its running jobs depend on."""
    nodes = parse_gres_conf(gres_conf)
    for line in (line for lines in nodes.values() for line in lines):
        if "flags" in line and _ENVIRONMENT_FLAGS.fullmatch(line["flags"].value):
            del line["flags"]
    return {name: [card for line in lines for card in _each_card(line)] for name, lines in nodes.items()}


def _each_card(line: Settings) -> list[Settings]:
    """Cores= only guides where new jobs go, but it splits a line in two."""
    rest = {key: setting for key, setting in line.items() if key != "cores"}
    span = re.fullmatch(r"(.*)\[([0-9]{1,3})-([0-9]{1,3})\]", line["file"].value) if "file" in line else None
    if span is None:
        return [rest]
    return [rest | {"file": Setting("File", f"{span[1]}{minor}")} for minor in range(int(span[2]), int(span[3]) + 1)]
