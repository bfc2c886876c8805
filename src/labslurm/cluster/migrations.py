"""From each earlier format of the record to the next."""

from collections.abc import Callable
from typing import Any

from labslurm.config.redaction import is_secret, without_secrets, without_tokens


def _without_past_secrets(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 kept passwords and tokens in its history. No rollback needs them."""
    for generation in stored.get("generations", ()):
        generation["changes"] = [without_secrets(line) for line in generation["changes"]]
        slurm, software = (generation["config"].get(name) or {} for name in ("slurm", "software"))
        if settings := slurm.get("settings"):
            slurm["settings"] = {key: value for key, value in settings.items() if not is_secret(key, value)}
        for origin in (slurm.get("source") or {}, software.get("conda") or {}):
            origin |= {key: without_tokens(origin[key]) for key in ("url", "debian_mirror") if origin.get(key)}
    return stored


# Formats 2 and 3 add fields, whose defaults are what the format before meant.
MIGRATIONS: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {1: lambda stored: stored, 2: _without_past_secrets}
