"""The jobs that have nodes: where each was launched from, and whether its launch is over."""

import re
from dataclasses import dataclass

from labslurm.hostlist import expand

_FIELDS = ("JobArrayID", "UserName", "State", "Reason", "TimeUsed", "BatchFlag", "AllocNodes", "NodeList")
SHOW_LAUNCHES = (
    *("squeue", "--all", "--noheader", "--states=CONFIGURING,RUNNING,SUSPENDED,STOPPED,COMPLETING"),
    *("--Format", ",".join(f"{name}:|" for name in _FIELDS)),
)


@dataclass(frozen=True)
class Launch:
    id: str
    user: str
    nodes: tuple[str, ...]
    srun_host: str | None  # None for a batch job, which needs nothing of the host that submitted it
    starting: bool

    def needs(self, name: str, hostname: str) -> bool:
        return name in self.nodes or self.srun_host in (name.lower(), hostname.lower())


def parse_launches(text: str) -> tuple[Launch, ...]:
    rows = [line.split("|") for line in text.splitlines()]
    return tuple(_launch(*row[: len(_FIELDS)]) for row in rows if len(row) >= len(_FIELDS))


def _launch(id: str, user: str, state: str, reason: str, elapsed: str, batch: str, origin: str, nodes: str) -> Launch:
    # Slurm calls a job running before its node has heard of it.
    young = state == "RUNNING" and (reason == "Prolog" or bool(re.fullmatch(r"0:0[0-2]", elapsed)))
    return Launch(
        id,
        user,
        tuple(expand(nodes)) if nodes not in ("", "(null)") else (),
        srun_host=origin.partition(".")[0].lower() if batch == "0" else None,
        starting=young or state == "CONFIGURING",
    )
