"""Slurm's host lists, such as `gpu[01-04,07],login`."""

import re
from collections.abc import Iterable
from itertools import groupby, product
from math import prod

from labslurm.errors import InputError

_ITEM = re.compile(r"(?:[^\s,\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_LONGEST_NUMBER = 18
_MOST_HOSTS = 65536
LONGEST_NAME = 253  # As in DNS.
# The ranges in one pair of brackets, each with the width that its numbers are padded to.
_Spans = list[tuple[range, int]]


def is_plain_name(name: str) -> bool:
    """Whether a host's name is safe to write unquoted into any file."""
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", name))


def short_name(name: str) -> str:
    """For comparing: without its domain, and in lower case."""
    return name.lower().partition(".")[0]


def fold(names: Iterable[str]) -> str:
    return fold_in_order(sorted(set(names), key=natural_order))


def fold_in_order(names: Iterable[str]) -> str:
    """Keeps the order, for lists that Slurm pairs up one by one: NodeName= and NodeAddr=."""
    items = []
    for (prefix, numbered), group in groupby(map(_split, names), key=lambda parts: (parts[0], bool(parts[1]))):
        numbers = [digits for _, digits in group]
        if numbered and len(numbers) > 1:
            items.append(f"{prefix}[{_ranges(numbers)}]")
        else:
            items += [prefix + digits for digits in numbers]
    return ",".join(items)


def natural_order(name: str) -> tuple[str, int, str]:
    prefix, digits = _split(name)
    return prefix, len(digits), digits


def expand(text: str) -> list[str]:
    try:
        if count(text) > _MOST_HOSTS:
            raise ValueError("names too many hosts")
    except ValueError as error:
        raise InputError(
            f"{text[:200]!r} is not a host list: it {error}", "Write it as Slurm does, such as gpu[01-04,07],login."
        ) from None
    return ["".join(words) for item in _ITEM.findall(text) for words in product(*map(_spellings, _pieces(item)))]


def count(text: str) -> int:
    """How many names a list stands for, without making them. Raises ValueError, with words that follow "it"."""
    if _ITEM.sub("", text).replace(",", "").strip():
        raise ValueError("has brackets that do not pair up")
    total = 0
    for pieces in map(_pieces, _ITEM.findall(text)):
        widths = (len(it) if isinstance(it, str) else _widest(it) for it in pieces)
        if sum(widths) > LONGEST_NAME:
            raise ValueError(f"has a name of more than {LONGEST_NAME} characters")
        total += prod(sum(len(span) for span, _ in piece) for piece in pieces if not isinstance(piece, str))
    return total


def _split(name: str) -> tuple[str, str]:
    # Slurm 22.05 allows nothing after the last bracket, so only a number that ends a name is folded.
    prefix = name.rstrip("0123456789")
    return (prefix, name[len(prefix) :]) if len(name) - len(prefix) <= _LONGEST_NUMBER else (name, "")


def _ranges(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for digits in numbers:
        # Slurm pads every number of a range to the width of its first.
        if runs and digits == str(int(runs[-1][1]) + 1).zfill(len(runs[-1][0])):
            runs[-1][1] = digits
        else:
            runs.append([digits, digits])
    return ",".join(first if first == last else f"{first}-{last}" for first, last in runs)


def _pieces(item: str) -> list[str | _Spans]:
    """The fixed text and the brackets of one name, in turn."""
    pieces = re.split(r"\[(.*?)\]", item, flags=re.DOTALL)
    return [list(map(_span, piece.split(","))) if index % 2 else piece for index, piece in enumerate(pieces)]


def _span(text: str) -> tuple[range, int]:
    found = _RANGE.fullmatch(text.strip())
    if not found:
        raise ValueError(f"has {text[:40]!r} where a number or a range belongs")
    first, last = int(found[1]), int(found[2] or found[1])
    if first > last:
        raise ValueError(f"has a range that runs backwards: {found[0]}")
    return range(first, last + 1), len(found[1])


def _spellings(piece: str | _Spans) -> list[str]:
    return [piece] if isinstance(piece, str) else [str(number).zfill(width) for span, width in piece for number in span]


def _widest(spans: _Spans) -> int:
    return max(max(len(str(span[-1])), width) for span, width in spans)
