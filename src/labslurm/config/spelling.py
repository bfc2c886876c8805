"""What a misspelt word may have been meant to be."""

import difflib
from collections.abc import Iterable

# One letter apart or a few, and the opposite in meaning.
_OPPOSITES = (("allow", "deny"), ("min", "max"), ("include", "exclude"), ("enable", "disable"))


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    word = word.lower()
    opposites = tuple(pair[1 - side] for pair in _OPPOSITES for side in (0, 1) if word.startswith(pair[side]))
    spellings = {name.lower(): name for name in candidates if not name.lower().startswith(opposites)}
    return next((spellings[name] for name in difflib.get_close_matches(word, spellings, 1, cutoff)), None)


def plain_group(name: str) -> str:
    """Ansible may turn the hyphens of a group's name into underscores."""
    return name.lower().replace("-", "_")
