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
    if _ITEM.sub("", text).replace(",", "").strip():
        raise _malformed(text, "its brackets do not pair up")
    names: list[str] = []
    for item in _ITEM.findall(text):
        pieces = re.split(r"\[(.*?)\]", item, flags=re.DOTALL)
        choices = [_numbers(piece, text) if index % 2 else [piece] for index, piece in enumerate(pieces)]
        if len(names) + prod(map(len, choices)) > _MOST_HOSTS:
            raise _malformed(text, "it names too many hosts")
        names += map("".join, product(*choices))
    return names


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


def _numbers(ranges: str, text: str) -> list[str]:
    numbers: list[str] = []
    for part in ranges.split(","):
        found = _RANGE.fullmatch(part.strip())
        if not found or int(found[1]) > int(found[2] or found[1]):
            raise _malformed(text, f"{part!r} is not a number or a rising range")
        span = range(int(found[1]), int(found[2] or found[1]) + 1)
        if len(numbers) + len(span) > _MOST_HOSTS:
            raise _malformed(text, "it names too many hosts")
        numbers += (str(number).zfill(len(found[1])) for number in span)
    return numbers


def _malformed(text: str, why: str) -> InputError:
    return InputError(f"{text!r} is not a host list: {why}", "Write it as Slurm does, such as gpu[01-04,07],login.")
