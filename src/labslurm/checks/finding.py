"""Something that is wrong, and what to do about it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from labslurm.errors import LabslurmError
from labslurm.hostlist import fold

INSTALL = "Run `labslurm install`."


@dataclass(frozen=True)
class Finding:
    id: str
    hosts: tuple[str, ...]
    cause: str
    remedy: str
    evidence: tuple[str, ...] = ()
    severity: Literal["fault", "warning"] = "fault"

    def __str__(self) -> str:
        return f"{fold(self.hosts)}: {self.cause}" if self.hosts else self.cause

    @classmethod
    def from_error(cls, id: str, host: str, error: LabslurmError) -> "Finding":
        return cls(id, (host,), error.cause, error.remedy, error.evidence)

    def naming_hosts(self) -> "Finding":
        """NAME in its remedy becomes its hosts."""
        return replace(self, remedy=re.sub(r"\bNAME\b", fold(self.hosts) or "NAME", self.remedy))

    def as_warning(self) -> "Finding":
        return replace(self, severity="warning")


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for one cause, however many hosts have it."""
    causes: dict[tuple[str, ...], Finding] = {}
    for finding in findings:
        key = (finding.id, finding.cause, finding.remedy, finding.severity)
        first = causes.setdefault(key, finding)
        causes[key] = replace(first, hosts=tuple(dict.fromkeys(first.hosts + finding.hosts)))
    return list(causes.values())


def refuse_faults(findings: Iterable[Finding], outcome: str = "nothing was changed") -> None:
    faults = [finding for finding in merged(findings) if finding.severity == "fault"]
    if len(faults) == 1:
        raise LabslurmError(f"{faults[0]} ({outcome})", faults[0].remedy, faults[0].evidence)
    if faults:
        lines = [
            line
            for fault in faults
            for line in (str(fault), *(f"    {text}" for text in fault.evidence), f"    Next: {fault.remedy}")
        ]
        raise LabslurmError(f"{len(faults)} things are in the way ({outcome})", evidence=lines)
