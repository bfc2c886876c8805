"""Hosts that a slip of indentation would drop from a YAML inventory. Ansible warns at most."""

import re
from collections.abc import Iterator
from pathlib import Path

from yaml import Node

from labslurm.config.text_file import place
from labslurm.config.yaml_tree import child, entries, is_null, line_of
from labslurm.errors import InputError
from labslurm.inventory.syntax import ADDRESS_VARIABLES, RANGE

_SECTIONS = ("hosts", "children", "vars")


def check_indentation(root: Node | None, path: Path) -> None:
    if slips := list(_slips(root)):
        key, what = min(slips, key=lambda slip: line_of(slip[0]))
        raise InputError(
            f"{place(path, line_of(key))}: {what}",
            "Indent each host one step further than `hosts:`, each group under `children:` and each variable under "
            "`vars:` or its host.",
        )


def _slips(root: Node | None) -> Iterator[tuple[Node, str]]:
    groups = list(_groups(root))
    hosts = {name: body for _, group in groups for name, (_, body) in entries(child(group, "hosts")).items()}
    filled = {key.value for key, group in groups if entries(group)}
    families = {_family(name) for name in hosts} - {None}
    for key, group in groups:
        for name, (stray, _) in entries(group).items():
            if name not in _SECTIONS:
                yield stray, f"the group {key.value} has a key other than hosts, children and vars, which is not read"
        if key.value not in filled and key.value not in hosts and _family(key.value) in families:
            yield key, f"{key.value} is named like a host, but is indented as a group with no hosts"
        owners = {f"the group {key.value}": child(group, "vars")}
        owners |= {host: body for host, (_, body) in entries(child(group, "hosts")).items()}
        for owner, variables in owners.items():
            for name, (variable, value) in entries(variables).items():
                has_address = any(address in entries(value) for address in ADDRESS_VARIABLES)
                if has_address or (is_null(value) and _family(name) in families):
                    yield variable, f"{name} looks like a host, but is indented as a variable of {owner}"


def _groups(mapping: Node | None) -> Iterator[tuple[Node, Node]]:
    for key, group in entries(mapping).values():
        yield key, group
        yield from _groups(child(group, "children"))


def _family(name: str) -> str | None:
    """What gpu1, gpu02 and gpu[3:4] have in common. None for a name with no number."""
    family = re.sub("[0-9]+", "0", RANGE.sub("0", name))
    return family if "0" in family else None
