"""Edits to a YAML or JSON inventory whose last line is ended. The parser finds the place; only text is changed."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode

from labslurm.config.text_file import line_ending, lines_of
from labslurm.config.yaml_tree import child, compose, entries, is_null
from labslurm.errors import InputError
from labslurm.inventory import syntax

# Keys from the top of the file down to an entry.
Keys = tuple[str, ...]


@dataclass(frozen=True)
class _Mention:
    group: str
    key: Node
    value: Node
    siblings: Node


def address_of(text: str, name: str) -> str | None:
    variables = [entries(mention.value) for mention in _mentions(_tree(text), name)]
    found = [given[key][1].value for given in variables for key in syntax.ADDRESS_VARIABLES if key in given]
    return str(found[-1]) if found else None


def with_host(text: str, group: str, name: str, address: str | None) -> str:
    root = _tree(text)
    groups_before = {mention.group for mention in _mentions(root, name)}
    links = [(keys[-1], inner) for keys, node in _groups(root) for inner in entries(child(node, "children"))]
    if address is None and groups_before & syntax.with_descendants(group, links):
        return text
    places = [(keys, node) for keys, node in _groups(root) if keys[-1] == group]
    # A group may appear several times; the host goes where its hosts are.
    places.sort(key=lambda place: ("hosts" not in entries(place[1]), not entries(place[1])))
    keys = places[0][0] if places else (group,)
    edited = _insert(text, (*keys, "hosts", name, *(["ansible_host"] if address else [])), address)
    if {mention.group for mention in _mentions(_tree(edited), name)} != groups_before | {group}:
        raise _by_hand()
    return edited


def without_host(text: str, name: str) -> str:
    while mention := next(_mentions(_tree(text), name), None):
        pieces = syntax.pattern_without(mention.key.value, name) or []
        # A host with an entry of its own beside the range cannot be that entry's key a second time.
        pieces = [_as_range(piece) if piece in entries(mention.siblings) else piece for piece in pieces]
        edited = _replace_entry(text, mention, pieces)
        if edited == text:
            raise _by_hand()
        text = edited
    return text


def _tree(text: str) -> Node | None:
    try:
        return compose(text, "the inventory")
    except InputError:
        raise _by_hand() from None


def _by_hand() -> InputError:
    return InputError(
        "the inventory shares that entry through a YAML anchor or repeats it, so labslurm cannot edit it safely",
        "Write the shared part out in full, or make the change by hand.",
    )


def _groups(mapping: Node | None, above: Keys = ()) -> Iterator[tuple[Keys, Node]]:
    for name, (_, group) in entries(mapping).items():
        yield (*above, name), group
        yield from _groups(child(group, "children"), (*above, name, "children"))


def _mentions(root: Node | None, name: str) -> Iterator[_Mention]:
    for keys, group in _groups(root):
        hosts = child(group, "hosts")
        if hosts is None:
            continue
        pairs = [(hosts, hosts)] if _is_lone_host(hosts) else entries(hosts).values()
        for key, value in pairs:
            if syntax.names_host(key.value, name):
                yield _Mention(keys[-1], key, value, hosts)


def _is_lone_host(hosts: Node) -> bool:
    """Ansible takes `hosts: name` for `hosts: {name: }`."""
    return isinstance(hosts, ScalarNode) and not is_null(hosts)


def _insert(text: str, keys: Keys, value: str | None) -> str:
    """Follow the keys as far as they exist, and write the rest there."""
    node = _tree(text)
    key: Node | None = None
    in_flow, step = False, 2
    while keys and keys[0] in entries(node):
        outer, in_flow = key, in_flow or _is_flow(node)
        key, node = entries(node)[keys[0]]
        keys = keys[1:]
        if outer and not in_flow:
            step = max(key.start_mark.column - outer.start_mark.column, 1)
    if node is None or not keys:
        return text
    if _is_flow(node):
        at = _flow_end(text, *node.value[-1]) if node.value else _offset(text, node.end_mark) - 1
        return text[:at] + (", " if node.value else "") + _flow_entry(keys, value) + text[at:]
    if isinstance(node, MappingNode):
        last_key, last_value = node.value[-1]
        return _insert_block(text, last_key, last_value, last_key.start_mark.column, step, keys, value)
    start, end = _offset(text, node.start_mark), _offset(text, node.end_mark)
    if in_flow or _is_lone_host(node) or key is None:
        kept = f"{json.dumps(node.value)}: null, " if _is_lone_host(node) else ""
        colon = "" if text[:start].rstrip().endswith(":") else ":"
        return f"{text[:start].rstrip(' ')}{colon} {{{kept}{_flow_entry(keys, value)}}}{text[end:]}"
    text = text[:start].rstrip(" ") + text[end:]
    return _insert_block(text, key, node, key.start_mark.column + step, step, keys, value)


def _insert_block(text: str, key: Node, value: Node, column: int, step: int, keys: Keys, leaf: str | None) -> str:
    """New lines after the entry of `key`."""
    block = [" " * (column + depth * step) + f"{_scalar(name)}:" for depth, name in enumerate(keys)]
    block[-1] += f" {_scalar(leaf)}" if leaf else ""
    lines = lines_of(text)
    lines.insert(_end_line(lines, key, value), "".join(line + line_ending(text) for line in block))
    return "".join(lines)


def _replace_entry(text: str, mention: _Mention, pieces: list[str]) -> str:
    key, value = mention.key, mention.value
    start, end = _offset(text, key.start_mark), _offset(text, key.end_mark)
    if key is value:
        return text[:start] + "{" + ", ".join(_flow_entry((piece,), None) for piece in pieces) + "}" + text[end:]
    if _is_flow(mention.siblings):
        stop = _flow_end(text, key, value)
        if pieces:
            rest = text[end:stop]
            return text[:start] + ", ".join(json.dumps(piece) + rest for piece in pieces) + text[stop:]
        if comma := re.match(r"\s*,\s*", text[stop:]):
            return text[:start] + text[stop + comma.end() :]
        return re.sub(r",\s*\Z", "", text[:start]) + text[stop:]
    lines = lines_of(text)
    first, last = key.start_mark.line, _end_line(lines, key, value)
    indent, rest = lines[first][: key.start_mark.column], "".join(lines[first:last])[key.end_mark.column :]
    quote = text[start] if text[start] in "'\"" else ""
    lines[first:last] = [indent + (quote + piece + quote if quote else _scalar(piece)) + rest for piece in pieces]
    return "".join(lines)


def _end_line(lines: list[str], key: Node, value: Node) -> int:
    """The index of the first line after a block entry: its own are those indented deeper than its key."""
    end = int(max(key.start_mark.line, value.end_mark.line if _is_flow(value) else 0)) + 1
    for index in range(end, len(lines)):
        line = lines[index]
        if line.strip() and len(line) - len(line.lstrip(" ")) > key.start_mark.column:
            end = index + 1
        elif line.strip() and not line.lstrip().startswith("#"):
            break
    return end


def _flow_end(text: str, key: Node, value: Node) -> int:
    """Where an entry inside { } ends. An alias has its anchor's position, so it is looked for after the key."""
    after_key = _offset(text, key.end_mark)
    if alias := re.match(r"\s*:\s*\*[\w-]+", text[after_key:]):
        return after_key + alias.end()
    return _offset(text, value.end_mark)


def _is_flow(node: Node | None) -> bool:
    return isinstance(node, MappingNode) and bool(node.flow_style)


def _offset(text: str, mark: Any) -> int:
    return sum(map(len, lines_of(text)[: mark.line])) + int(mark.column)


def _flow_entry(keys: Keys, value: str | None) -> str:
    """Written as JSON, which is also YAML."""
    nested: object = value
    for key in reversed(keys):
        nested = {key: nested}
    return json.dumps(nested)[1:-1]


def _scalar(word: str) -> str:
    return word if word[0].isalnum() and yaml.safe_load(word) == word else json.dumps(word)


def _as_range(pattern: str) -> str:
    """The same hosts under another spelling: gpu3 as gpu[3:3]."""
    return pattern if "[" in pattern else re.sub(r"^([^:]*)([0-9A-Za-z])", r"\1[\2:\2]", pattern)
