"""What `sshd -T` says about passwords. Written by labslurm."""

from __future__ import annotations

from collections.abc import Mapping

_METHODS = {"password": "passwordauthentication", "keyboard-interactive": "kbdinteractiveauthentication"}


def password_suffices(settings: Mapping[str, str]) -> bool:
    enabled = {method for method, key in _METHODS.items() if settings.get(key) == "yes"}
    if settings.get("usepam") == "no":  # sshd then has nobody to put the question.
        enabled.discard("keyboard-interactive")
    ways = settings.get("authenticationmethods", "any").split()
    if ways == ["any"]:
        return bool(enabled)
    return any({step.partition(":")[0] for step in way.split(",")} <= enabled for way in ways)
