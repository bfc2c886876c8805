"""Read labslurm.yml, and say in its own terms what is wrong with it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from yaml import MappingNode, Node, SequenceNode

from labslurm.config import yaml_tree
from labslurm.config.model import Config, Partition
from labslurm.config.monitoring import Endpoint
from labslurm.config.section import Section
from labslurm.config.slurm_settings import NO_DENY_GROUPS, EntryError
from labslurm.config.spelling import nearest
from labslurm.config.text_file import UNREADABLE, place, read_text
from labslurm.errors import InputError

Keys = Sequence[str | int]

_MOST_REPORTED = 10
_MOST_READ = 50  # Finding a fault's line takes a walk through the file.
_FREE_FORM = re.compile(r"slurm\n(settings|cgroup)|directory\nsssd|(partitions|nodes)\n.+\nsettings")
_MAPPING = "must hold indented `key: value` lines, with a space after each colon"
_EXPECTATIONS = {
    "model_type": _MAPPING,
    "dict_type": _MAPPING,
    "tuple_type": "must be one value or a list",
    "string_type": "must be one value",
    "path_type": "must be one path",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_parsing_size": "is too large",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
}


def read_config(path: Path) -> Config:
    return parse_config(read_text(path), path)


def parse_config(text: str, path: Path) -> Config:
    root = yaml_tree.compose(text, path, for_ansible=False)
    try:
        return Config.model_validate(as_typed(root, path), context={"folder": path.absolute().parent})
    except ValidationError as error:
        faults = sorted((_line_of(root, _keys_of(fault)), *_explain(fault)) for fault in error.errors()[:_MOST_READ])
    (line, cause, remedy), *others = faults
    evidence = [f"also {place(path.name, line)}: {cause}" for line, cause, _ in others[:_MOST_REPORTED]]
    raise InputError(f"{place(path, line)}: {cause}", remedy, evidence)


def place_of(path: Path, keys: Keys) -> str:
    """The file, with the line of that key or of as much of the way to it as there is."""
    root = yaml_tree.compose(read_text(path), path, for_ansible=False)
    return place(path, _line_of(root, keys))


def as_typed(node: Node | None, path: Path, keys: tuple[str, ...] = ()) -> Any:
    if node is None:
        return None
    if yaml_tree.is_null(node):
        # There null removes a key of ours, which a forgotten value or one that starts with # must not do.
        return "" if node.value == "" and _FREE_FORM.fullmatch("\n".join(keys[:-1])) else None
    if isinstance(node, MappingNode):
        return {key: as_typed(value, path, (*keys, key)) for key, (_, value) in yaml_tree.entries(node).items()}
    if isinstance(node, SequenceNode):
        return [as_typed(item, path) for item in node.value]
    if UNREADABLE in node.value:
        where = place(path, yaml_tree.line_of(node))
        raise InputError(f"{where}: has a character that cannot be read", "Retype the value; save the file as UTF-8.")
    return node.value


def _keys_of(fault: ErrorDetails) -> Keys:
    keys = [key for key in fault["loc"] if key != "[key]"]
    error = fault.get("ctx", {}).get("error")
    return [*keys, error.key] if isinstance(error, EntryError) else keys


def _line_of(node: Node | None, keys: Keys) -> int:
    line = yaml_tree.line_of(node) if node else 1
    for key in keys:
        if isinstance(node, SequenceNode) and isinstance(key, int):
            marker = node = node.value[key]
        elif key in (entries := yaml_tree.entries(node)):
            marker, node = entries[str(key)]
        else:
            break
        line = yaml_tree.line_of(marker)
    return line


def _explain(fault: ErrorDetails) -> tuple[str, str]:
    """The cause and the next step. Values are never repeated, as one may be a password under a wrong key."""
    keys = _keys_of(fault)
    name = ".".join(key if key.isprintable() else ascii(key) for key in keys if isinstance(key, str))
    if fault["type"] == "extra_forbidden":
        return _explain_unknown(name, keys)
    context = fault.get("ctx", {})
    if fault["type"] in _EXPECTATIONS:
        problem = _EXPECTATIONS[fault["type"]].format(**context)
    else:
        problem = str(context.get("error", f"is not valid: {fault['msg']}"))
    return (
        f"{f'`{name}`' if name else 'the file'} {problem}",
        "Correct that line; docs/reference/configuration.md lists every key.",
    )


def _explain_unknown(name: str, keys: Keys) -> tuple[str, str]:
    section, key = _section_at([key for key in keys[:-1] if isinstance(key, str)]), str(keys[-1])
    cause = f"unknown key `{name}`"
    snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key).lower()
    if section is Partition and re.fullmatch("(deny|denied|exclude|block)_groups?", snake_case):
        return cause, f"{NO_DENY_GROUPS}."
    close = nearest(snake_case, section.model_fields)
    homes = [home for home in key_names() if home.endswith(f".{key}") or home == key]
    if homes:
        return f"{cause}; did you mean `{homes[0]}`?", "Check the line's indentation."
    valid = f"The keys here are {', '.join(section.model_fields)}."
    if key[:1].isupper() and snake_case not in section.model_fields:
        valid += f" Slurm's own keys go under `{'settings' if section is Partition else 'slurm.settings'}`."
    return (f"{cause}; did you mean `{close}`?" if close else cause), valid


def key_names(section: type[Section] = Config, prefix: str = "") -> list[str]:
    """Every key by its dotted name, with NAME for one that the user chooses."""
    names = []
    for key, field in section.model_fields.items():
        if (inner := _section_in(field.annotation)) and inner is not Endpoint:
            names += key_names(inner, f"{prefix}{key}.NAME." if _is_by_name(field.annotation) else f"{prefix}{key}.")
        else:
            names.append(prefix + key)
    return names


def _section_at(keys: Keys, section: type[Section] = Config) -> type[Section]:
    if not keys:
        return section
    annotation = section.model_fields[str(keys[0])].annotation
    return _section_at(keys[2 if _is_by_name(annotation) else 1 :], _section_in(annotation) or section)


def _section_in(annotation: Any) -> type[Section] | None:
    kinds = (annotation, *get_args(annotation))
    return next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Section)), None)


def _is_by_name(annotation: Any) -> bool:
    return get_origin(annotation) is dict
