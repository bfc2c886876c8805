"""The labslurm.yml lines that would keep a hand edit of slurm.conf."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping

import yaml

from labslurm.config.slurm_settings import EntryError, for_slurm_conf
from labslurm.hostlist import fold
from labslurm.plan.conf_text import Settings, differing, parse_slurm_conf

_PARTITION_FIELDS = {"nodes": "nodes", "maxtime": "max_time", "defaulttime": "default_time", "prioritytier": "priority"}
_FEATURES = ("feature", "features")


def keep_hints(ours: str, edited: str) -> list[str]:
    """One line for each edit. Where labslurm.yml cannot express the edit, the line is a comment that says so."""
    before, after = parse_slurm_conf(ours), parse_slurm_conf(edited)
    hints = [_setting_hint(key, value) for key, value in _edits(before.settings, after.settings).items()]
    for name, settings in after.partitions.items():
        if edits := _edits(before.partitions.get(name, {}), settings):
            hints.append(_hint(f"partitions.{name}", _partition_fields(edits)))
    hints += (
        f"# to remove partition {name}, give its nodes to other partitions and take it out of both files"
        for name in before.partitions
        if name not in after.partitions
    )
    hints += _node_hints(before.nodes, after.nodes)
    hints += (f"# cannot be kept: {line!r}" for line in after.other_lines if line not in before.other_lines)
    return hints


def _setting_hint(key: str, value: str | int | None) -> str:
    try:
        for_slurm_conf({key: value})
    except EntryError as error:
        return f"# cannot be kept: {key} {error}"
    return _hint("slurm.settings", {key: value})


def _edits(before: Settings, after: Settings) -> dict[str, str | int | None]:
    spellings = after | before
    return {spellings[key].key: _typed(after[key].value) if key in after else None for key in differing(before, after)}


def _typed(value: str) -> str | int:
    return int(value) if re.fullmatch("0|[1-9][0-9]{0,17}", value) else value


def _partition_fields(edits: Mapping[str, str | int | None]) -> dict[str, object]:
    fields: dict[str, object] = {}
    settings = {}
    for key, value in edits.items():
        if key.lower() in _PARTITION_FIELDS:
            fields[_PARTITION_FIELDS[key.lower()]] = value
        elif key.lower() == "default":
            fields["default"] = str(value).lower() in ("yes", "true", "1")
        elif key.lower() == "allowgroups":
            fields["allow_groups"] = [] if value in (None, "ALL") else str(value).split(",")
        else:
            settings[key] = value
    return fields | ({"settings": settings} if settings else {})


def _node_hints(before: Mapping[str, Settings], after: Mapping[str, Settings]) -> Iterator[str]:
    if added := after.keys() - before.keys():
        yield f"# to add {fold(added)}, run `labslurm add-node`"
    if removed := before.keys() - after.keys():
        yield f"# to remove {fold(removed)}, run `labslurm remove-node`"
    by_features, by_key = defaultdict(list), defaultdict(list)
    for name in (name for name in after if name in before):
        for key in _edits(before[name], after[name]):
            if key.lower() in _FEATURES:
                by_features[next((after[name][key].value for key in _FEATURES if key in after[name]), "")].append(name)
            else:
                by_key[key].append(name)
    for features, names in by_features.items():
        yield _hint("nodes", {fold(names): {"features": features.split(",") if features else []}})
    for key, names in by_key.items():
        yield f"# cannot be kept: {key} of {fold(names)}, as a node's line is made from its hardware"


def _hint(path: str, value: Mapping[str, object]) -> str:
    return f"{path}: {yaml.safe_dump(value, default_flow_style=True, sort_keys=False, width=sys.maxsize).strip()}"
