"""Adding settings to labslurm.yml, which keeps its comments. Sections that gain nothing keep their very text."""

import io
import shutil
import sys
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.resolver import VersionedResolver

from labslurm.config import yaml_tree
from labslurm.config.file import parse_config
from labslurm.config.model import Config
from labslurm.config.text_file import for_parsing, line_ending, lines_of, read_text, replace_text
from labslurm.errors import InputError

_HEADING = "# The cluster's settings. docs/reference/configuration.md lists every key.\n"


class _AsTyped(VersionedResolver):
    """Every value stays the text that it is, so that `null` and 010 are written back as they were."""

    @property
    def versioned_resolver(self) -> Any:
        return {"": super().versioned_resolver[""]}


class ConfigEdit:
    """What the file already says wins over `more`, except for the dotted keys in `fixed`."""

    def __init__(self, path: Path, current: Config, more: Mapping[str, Any], fixed: Collection[str] = ()) -> None:
        self.path = path
        self._before = read_text(path) if path.exists() else None
        root = yaml_tree.compose(self._before or "", path, for_ansible=False)
        self.text = _with_keys(self._before or _HEADING, root, more, fixed)
        try:
            self.config = parse_config(self.text, path) if self.text != self._before else current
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
    if where in fixed or given is None:
        return more
    spellings = {key.lower(): key for key in given} if isinstance(more, Mapping) else {}
    for key, value in more.items() if isinstance(more, Mapping) else ():
        own = spellings.get(key.lower())
        given[own or key] = _merged(given[own], value, f"{where}.{key}", fixed) if own else value
    return given


def _with_keys(text: str, root: yaml.Node | None, more: Mapping[str, Any], fixed: Collection[str]) -> str:
    ending, lines, editor = line_ending(text), lines_of(text), YAML()
    editor.Resolver, editor.preserve_quotes, editor.width = _AsTyped, True, sys.maxsize
    editor.indent(mapping=2, sequence=4, offset=2)
    spans = {
        key: slice(name.start_mark.line, max(it.end_mark.line for it in yaml_tree.walk(value) if not _is_block(it)) + 1)
        for key, (name, value) in yaml_tree.entries(root).items()
    }
    # Without the comments between sections, which ruamel.yaml would take for the end of the one above.
    own = for_parsing("".join(line.rstrip() + "\n" for span in spans.values() for line in lines[span]))
    before, given, blocks = editor.load(own) or {}, editor.load(own) or {}, {}
    for key, value in editor.load(yaml.safe_dump(dict(more), sort_keys=False, allow_unicode=True)).items():
        if (merged := _merged(given.get(key), value, key, fixed)) != before.get(key):
            editor.dump({key: merged}, block := io.StringIO())
            blocks[key] = block.getvalue().replace("\n", ending)
    for key in [key for key in reversed(spans) if key in blocks]:
        lines[spans[key]] = [blocks.pop(key)]
    body = "".join(lines)
    return ending.join([body if body.endswith(("\n", "\r")) or not blocks else body + ending, *blocks.values()])


def _is_block(node: yaml.Node) -> bool:
    """One ends only where the next key starts, after the comments in between."""
    return isinstance(node, yaml.CollectionNode) and not node.flow_style
