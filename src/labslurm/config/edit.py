"""Adding settings to labslurm.yml. Top-level keys that gain nothing keep their text and comments."""

import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml

from labslurm.config import yaml_tree
from labslurm.config.file import as_typed, parse_config
from labslurm.config.model import Config
from labslurm.config.text_file import line_ending, lines_of, read_text, replace_text
from labslurm.errors import InputError

_HEADING = "# The cluster's settings. docs/configuration.md lists every key.\n"


class ConfigEdit:
    """What the file already says wins over `more`, except for the dotted keys in `fixed`."""

    def __init__(self, path: Path, current: Config, more: Mapping[str, Any], fixed: Collection[str] = ()) -> None:
        self.path = path
        self._before = read_text(path) if path.exists() else None
        root = yaml_tree.compose(self._before or "", path, for_ansible=False)
        given = as_typed(root, path) or {}
        merged = {key: _merged(given[key], value, key, fixed) if key in given else value for key, value in more.items()}
        changed = {key: value for key, value in merged.items() if key not in given or value != given[key]}
        self.text = _with_keys(self._before or _HEADING, root, changed)
        try:
            self.config = parse_config(self.text, path) if changed else current
        except InputError as error:
            cause = f"the old settings cannot be written into labslurm.yml: {error.cause.partition(': ')[2]}"
            raise InputError(cause, f"Give that key a valid value in {path}, which wins.", error.evidence) from None

    def write(self) -> None:
        if self._before is None:
            self.path.write_text(self.text, "utf-8")
        elif self.text != self._before:
            shutil.copy2(self.path, self.path.with_name(f"{self.path.name}.previous"))
            replace_text(self.path, self.text)


def _merged(given: Any, more: Any, where: str, fixed: Collection[str]) -> Any:
    if where in fixed:
        return more
    if not isinstance(more, Mapping):
        return given
    entries = dict(given or {})
    spellings = {key.lower(): key for key in entries}
    for key, value in more.items():
        own = spellings.get(key.lower())
        entries[own or key] = _merged(entries[own], value, f"{where}.{key}", fixed) if own else value
    return entries


def _with_keys(text: str, root: yaml.Node | None, changed: Mapping[str, Any]) -> str:
    ending, lines = line_ending(text), lines_of(text)
    entries = yaml_tree.entries(root)
    blocks = {
        key: yaml.safe_dump({key: value}, sort_keys=False, allow_unicode=True, width=sys.maxsize).replace("\n", ending)
        for key, value in changed.items()
    }
    for key in sorted(blocks.keys() & entries.keys(), key=lambda key: -entries[key][0].start_mark.line):
        last = max(node.end_mark.line for node in yaml_tree.walk(entries[key][1]) if not _is_block(node))
        lines[entries[key][0].start_mark.line : last + 1] = [blocks.pop(key)]
    body = "".join(lines)
    return ending.join([body if body.endswith(("\n", "\r")) else body + ending, *blocks.values()])


def _is_block(node: yaml.Node) -> bool:
    """One ends only where the next key starts, after the comments in between."""
    return isinstance(node, yaml.CollectionNode) and not node.flow_style
