"""Text from hosts, made fit to show."""

import re

# What moves a terminal's cursor, starts an escape sequence or turns text around. None of it has a width.
_STEERING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """Unlike `printable`, this keeps line breaks, tabs and no-break spaces. A byte that was not UTF-8 becomes `?`."""
    return _STEERING.sub("", text).encode(errors="replace").decode()


def printable(text: str) -> str:
    """A job's name reaches the logs, and must not steer the administrator's terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def without_passwords(conf: str) -> str:
    """labslurm puts no password in slurm.conf, but an administrator can."""
    return re.sub(r"(?i)(Pass\s*=).*", r"\1(left out)", conf)
