"""Failures that reach the user as a short message and an exit code, never as a traceback."""

from collections.abc import Sequence
from pathlib import Path


class LabslurmError(Exception):
    """The operation failed, was refused or found a fault."""

    exit_code = 1
    log: Path | None = None

    def __init__(self, cause: str, remedy: str = "", evidence: Sequence[str] = ()) -> None:
        super().__init__(cause)
        self.cause = cause
        self.remedy = remedy
        self.evidence = tuple(evidence)


class InputError(LabslurmError):
    """A file or flag is wrong, and nothing was touched."""

    exit_code = 2


class HardwareError(LabslurmError):
    """A host's description of its own hardware cannot be trusted."""


class NewerFormat(LabslurmError):
    """Something stored that this release cannot be sure to understand."""

    def __init__(self, what: str, number: object) -> None:
        super().__init__(
            f"{what} has format {number}, which a newer labslurm wrote", "Upgrade labslurm on this machine."
        )
