"""Amounts of disk and memory, such as 200G."""

import re
from decimal import Decimal

_MEGABYTES = {"T": 2**20, "G": 2**10, "M": 1}
_MOST = 10_000 * _MEGABYTES["T"]


def megabytes(text: str) -> int:
    """Each unit is 1024 of the one before, as for Slurm and `du`."""
    found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([MGT])(?:I?B)?", text.strip().upper())
    if not found:
        raise ValueError("must be a size with its unit, such as 500M, 200G or 1.5T")
    amount = int(Decimal(found[1]) * _MEGABYTES[found[2]])
    if not 1 <= amount <= _MOST:
        raise ValueError("must be from 1M to 10000T")
    return amount


def size(value: object) -> str:
    """In the largest unit that it is a whole number of."""
    amount = megabytes(str(value))
    return next(f"{amount // each}{unit}" for unit, each in _MEGABYTES.items() if amount % each == 0)
