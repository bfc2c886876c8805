"""YAML as a tree that knows its lines and guesses no types, so 24.10, 12:00:00, 010 and `no` stay as typed."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from labslurm.config.text_file import for_parsing, lines_of, place
from labslurm.errors import InputError

ANSIBLE_TAGS = ("!unsafe", "!vault", "!vault-encrypted")

_MOST_VALUES = 100_000
_MOST_CHARACTERS = 4 * 2**20
_DEEPEST = 40
_MERGE = "tag:yaml.org,2002:merge"
_TEXT = "tag:yaml.org,2002:str"
_COLON = re.compile(r"[ \t]*:")
_READ_BY_US = re.compile("ansible_|hosts$|children$")
_FastLoader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def compose(text: str, path: Path | str, *, for_ansible: bool = True, repeats_allowed: bool = False) -> Node | None:
    """The document, known to be finite, small and free of repeated keys. None if it is empty."""
    text = for_parsing(text)
    try:
        _check_size(text, path)
        root: Node | None = yaml.compose(text, _FastLoader)
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, path) from None
    lines = lines_of(text)
    for node in walk(root):
        if isinstance(node, MappingNode) and node.flow_style:
            _rejoin_commas(node, lines, path, for_ansible)
        _check_keys(node, path, repeats_allowed)
        if node.tag.startswith("!") and not (for_ansible and node.tag in ANSIBLE_TAGS):
            raise InputError(
                f"{place(path, line_of(node))}: has a YAML tag that means nothing here",
                "Put a value that starts with ! in quotes.",
            )
    return root


def walk(node: Node | None) -> Iterator[Node]:
    if node is not None:
        yield node
    if isinstance(node, MappingNode):
        for key, value in node.value:
            yield from walk(key)
            yield from walk(value)
    elif isinstance(node, SequenceNode):
        for item in node.value:
            yield from walk(item)


def entries(node: Node | None) -> dict[str, tuple[Node, Node]]:
    """A mapping's key and value nodes by key, with `<<` merged in. Anything else has no entries."""
    pairs = node.value if isinstance(node, MappingNode) else []
    merged: dict[str, tuple[Node, Node]] = {}
    for value in (value for key, value in pairs if key.tag == _MERGE):
        for source in reversed(value.value) if isinstance(value, SequenceNode) else [value]:
            merged |= entries(source)
    return merged | {key.value: (key, value) for key, value in pairs if key.tag != _MERGE}


def child(node: Node | None, key: str) -> Node | None:
    return entries(node).get(key, (None, None))[1]


def is_null(node: Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null" and node.value in ("", "~", "null", "Null", "NULL")


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _check_size(text: str, path: Path | str) -> None:
    """Count the values and text that aliases stand for, from the stream of events, before anything is built."""
    values = characters = 0
    sizes: dict[str | None, tuple[int, int]] = {}
    open_collections: list[tuple[str | None, int, int]] = []
    for event in yaml.parse(text, _FastLoader):
        size = (1, 0)
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values, characters))
            sizes[event.anchor] = (_MOST_VALUES, 0)  # Until it is closed, an alias to it would never end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = open_collections.pop()
            sizes[anchor] = (values - values_before, characters - characters_before)
        elif isinstance(event, yaml.ScalarEvent):
            size = sizes[event.anchor] = (1, len(event.value))
        elif isinstance(event, yaml.AliasEvent):
            size = sizes.get(event.anchor, size)
        values, characters = values + size[0], characters + size[1]
        if values > _MOST_VALUES or characters > _MOST_CHARACTERS or len(open_collections) > _DEEPEST:
            line = event.start_mark.line + 1 if event.start_mark else None
            raise InputError(
                f"{place(path, line)}: holds too many values or too much text, or nests them too deeply",
                "Look for an alias (*name) that repeats itself or other aliases.",
            )


def _rejoin_commas(node: MappingNode, lines: list[str], path: Path | str, for_ansible: bool) -> None:
    """To YAML, {a: x,y} gives a the value x, and has a key y with none. Ansible reads the text again by itself."""
    pairs: list[tuple[Node, list[Node]]] = []
    for key, value in node.value:
        owner, pieces = pairs[-1] if pairs else (key, [])
        is_cut = pieces and isinstance(pieces[0], ScalarNode) and not is_null(pieces[0]) and _is_bare(key, value, lines)
        if not is_cut or (for_ansible and not (isinstance(owner, ScalarNode) and _READ_BY_US.match(owner.value))):
            pairs.append((key, [value]))
            continue
        end, start = pieces[-1].end_mark, key.start_mark
        if for_ansible or (end.line, end.column + 1) != (start.line, start.column):
            name = f" of `{owner.value}`" if isinstance(owner, ScalarNode) else ""
            raise InputError(
                f"{place(path, line_of(key))}: inside {{ }}, a comma ends the value{name}, and what follows has none",
                'Put the whole value in quotes, as in "a, b". If what follows is a key, give it `: value`.',
            )
        pieces.append(key)
    node.value = [(key, _joined(pieces) if pieces[1:] else pieces[0]) for key, pieces in pairs]


def _joined(pieces: list[Node]) -> Node:
    return ScalarNode(_TEXT, ",".join(piece.value for piece in pieces), pieces[0].start_mark, pieces[-1].end_mark)


def _is_bare(key: Node, value: Node, lines: list[str]) -> bool:
    if not (isinstance(key, ScalarNode) and is_null(value) and value.value == ""):
        return False
    line, column = key.end_mark.line, key.end_mark.column
    return not (line < len(lines) and _COLON.match(lines[line], column))


def _check_keys(node: Node, path: Path | str, repeats_allowed: bool) -> None:
    first_lines: dict[str, int] = {}
    for key, value in node.value if isinstance(node, MappingNode) else ():
        where = place(path, line_of(key))
        if not isinstance(key, ScalarNode):
            raise InputError(
                f"{where}: has a key that is not plain text", "Put text that starts with { or [ in quotes."
            )
        if key.tag == _MERGE and isinstance(value, ScalarNode):
            raise InputError(f"{where}: << needs a mapping to merge", "Write it as `<<: *name`.")
        if key.value in first_lines and not repeats_allowed:
            raise InputError(
                f"{where}: `{key.value}` is given twice, first on line {first_lines[key.value]}",
                "Join the two entries, or remove one.",
            )
        first_lines[key.value] = line_of(key)


def _syntax_error(error: yaml.YAMLError, text: str, path: Path | str) -> InputError:
    """The message never quotes the line, which may hold a password."""
    mark = getattr(error, "problem_mark", None)
    lines = lines_of(text)
    number = min(mark.line + 1, len(lines)) if mark else None
    line = lines[number - 1] if number else ""
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return InputError(f"{place(path, number)}: is indented with a tab, which YAML forbids", "Indent with spaces.")
    problem = str(getattr(error, "problem", None) or "unreadable text")
    if "another document" in problem:
        return InputError(f"{place(path, number)}: starts a second YAML document", "Remove the `---` line.")
    if "alias" in problem:
        problem = "a value starts with * but names no anchor"
    opening = getattr(error, "context_mark", None)
    since = f", in what starts on line {opening.line + 1}" if opening and opening.line + 1 != number else ""
    return InputError(
        f"{place(path, number)}: is not valid YAML: {problem}{since}",
        'Check the indentation, and put values that hold [ ] { } * or ": " in quotes, such as "gpu[01-04]".',
    )
