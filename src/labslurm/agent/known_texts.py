"""Long texts that every host has. One that the other end knows already is sent as three lines, with its digest."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection
from functools import lru_cache

_BEGIN, _END = "# BEGIN labslurm", "# END labslurm"
_BLOCK = re.compile(rf"^{_BEGIN}.*^{_END}\n", re.MULTILINE | re.DOTALL)


@lru_cache(maxsize=64)
def abridged(text: str) -> str:
    """Its first and last line stay, so a block keeps its markers."""
    first, last = text.partition("\n")[0], text.rstrip("\n").rpartition("\n")[2]
    return f"{first}\n# sha256 {hashlib.sha256(text.encode(errors='surrogateescape')).hexdigest()}\n{last}\n"


def without_known(text: str | None, known: Collection[str]) -> str | None:
    """`known` are abridged, and stand for the whole text or for labslurm's block in it."""
    if text is None or not known:
        return text
    if abridged(text) in known:
        return abridged(text)
    block = _BLOCK.search(text) if text.count(_BEGIN) == text.count(_END) == 1 else None
    if block and abridged(block[0]) in known:
        return text[: block.start()] + abridged(block[0]) + text[block.end() :]
    return text
