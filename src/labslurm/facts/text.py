"""Text from hosts, made fit to show."""

import re


def printable(text: str) -> str:
    """A job's name reaches the logs, and must not steer the administrator's terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def without_passwords(conf: str) -> str:
    """labslurm puts no password in slurm.conf, but an administrator can."""
    return re.sub(r"(?i)(Pass\s*=).*", r"\1(left out)", conf)
