"""Hosts that need a role with the same variables, as one host of Ansible's. Its work then does not grow with them."""

import base64
import json
from collections.abc import Collection, Mapping
from typing import Any

# Host, then role, then the role's variables.
Work = Mapping[str, Mapping[str, Mapping[str, Any]]]
Hosts = tuple[str, ...]


def gathered(
    work: Work, may_share: Collection[tuple[str, str]], pythons: Mapping[str, str]
) -> dict[Hosts, dict[str, Mapping[str, Any]]]:
    """The work by the hosts that do it together. `may_share` are pairs of a host and a role."""
    alike: dict[tuple[str, ...], list[str]] = {}
    for host, roles in work.items():
        for role, variables in roles.items():
            shares = (host, role) in may_share
            key = (role, pythons[host], json.dumps(variables, sort_keys=True)) if shares else (role, host)
            alike.setdefault(key, []).append(host)
    together: dict[Hosts, dict[str, Mapping[str, Any]]] = {}
    for (role, *_), hosts in alike.items():
        together.setdefault(tuple(hosts), {})[role] = work[hosts[0]][role]
    return together


def speaking_for_all(answers: Mapping[str, Mapping[str, Any]]) -> Hosts:
    """The hosts whose answer to a command Ansible is given: a failure before a change, and that before neither."""
    chosen = max(answers.values(), key=lambda answer: (has_failed(answer), _says(answer, "changed")))
    return tuple(host for host, answer in answers.items() if answer == chosen)


def has_failed(answer: Mapping[str, Any]) -> bool:
    return bool(answer["code"] != 0 or _says(answer, "failed"))


def _says(answer: Mapping[str, Any], key: str) -> bool:
    return f'"{key}": true'.encode() in base64.b64decode(answer["stdout"])
