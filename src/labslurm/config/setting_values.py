"""One of Slurm's values, from how people type it to how Slurm's parser wants it."""

import re
from decimal import Decimal

from labslurm.catalog.slurm_keys import Key
from labslurm.config.spelling import nearest

_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
# Text to Slurm's parser, though YES and NO are among their values.
_YES_OR_NO = ("EnforcePartLimits", "OverSubscribe", "Shared", "Exclusive")
_NO_LIMIT = ("INFINITE", "UNLIMITED")
_SIZE = re.compile(r"([0-9]{1,12}(?:\.[0-9]{1,6})?) ?([MGT])(?:i?B)?", re.IGNORECASE)
_MEGABYTES = {"M": 1, "G": 2**10, "T": 2**20}
_INTEGER = re.compile(r"\+?(?:0x(?P<hex>[0-9a-f]{1,16})|(?P<octal>0[0-7]{0,20})|([1-9][0-9]{0,19}))(?P<k>k)?")
_LARGEST = {"bit": 2**16 - 1, "short": 2**16 - 1, "number": 2**32 - 1, "size": 2**63 - 1}


def slurm_value(key: Key, text: str) -> str:
    """Raises ValueError for what Slurm would not start with. The message never repeats the value."""
    truth = _TRUTH.get(text.lower())
    if truth is not None and (key.kind == "boolean" or key.name in _YES_OR_NO):
        return "YES" if truth else "NO"
    if truth is not None and key.kind == "bit":
        return str(int(truth))
    if truth is False and key.name == "PreemptMode":
        return "OFF"
    if key.kind == "size" and (size := _SIZE.fullmatch(text)):
        return str(int(Decimal(size[1]) * _MEGABYTES[size[2].upper()]))
    if key.kind == "text":
        _check_words(key, text)
    elif key.kind == "boolean":
        if text.lower() not in ("1", "0", "up", "down"):
            raise ValueError("must be true or false")
    elif text.upper() not in _NO_LIMIT:
        _check_number(key, text)
    return text


def whole_number(text: str) -> int | None:
    """As Slurm reads it: 010 is eight, and 4k is 4096."""
    found = _INTEGER.fullmatch(text.lower())
    if found is None:
        return None
    number = int(found["hex"], 16) if found["hex"] else int(found["octal"], 8) if found["octal"] else int(found[3])
    return number * 1024 if found["k"] else number


def _check_number(key: Key, text: str) -> None:
    if key.kind == "decimal":
        if not re.fullmatch(r"[0-9]{1,12}(\.[0-9]*)?|\.[0-9]+", text):
            raise ValueError("must be a number such as 95 or 97.5, with no unit")
        return
    number = whole_number(text)
    if number is None and re.fullmatch("0[0-9]+", text):
        raise ValueError("starts with 0, which makes it an octal number to Slurm; leave the 0 out")
    if number is None or (key.kind in ("bit", "short") and text[-1] in "kK"):
        expected = {"size": "megabytes, or a size such as 4G", "bit": "true or false"}
        if key.name == "ReturnToService":
            raise ValueError("must be 0, 1 or 2")
        raise ValueError(f"must be {expected.get(key.kind, 'a whole number, with no unit or separator')}")
    if number > _LARGEST[key.kind]:
        raise ValueError(f"must be at most {_LARGEST[key.kind]}")


def _check_words(key: Key, text: str) -> None:
    known = {word.lower() for word in key.words}
    for word in filter(None, text.lower().split(",")) if known else ():
        if word not in known and not (key.name.endswith("Debug") and word.isdecimal()):
            close = nearest(word, key.words)
            raise ValueError(
                f"has a word that Slurm does not know; did you mean {close}?"
                if close
                else f"takes only {', '.join(key.words)}"
            )
