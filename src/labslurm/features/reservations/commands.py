"""Having Slurm make and end a reservation."""

import time
from collections.abc import Iterator, Sequence

from labslurm.errors import LabslurmError
from labslurm.features.reservations.choice import Choice, cpus_for, partition_of
from labslurm.features.reservations.period import Period
from labslurm.hostlist import fold
from labslurm.onhost.lab.snapshot import Snapshot
from labslurm.onhost.reservation_flags import CLOSED, MARK, OPEN_SECONDS
from labslurm.transport.session import Session


def creations(name: str, whom: str, choice: Choice, period: Period, snapshot: Snapshot) -> Iterator[list[str]]:
    """Each one's first setting is its name. `whom` is Slurm's Users= or Accounts=."""
    is_open = period.starts - snapshot.taken < OPEN_SECONDS
    terms = [
        whom,
        f"StartTime={'now' if period.starts <= snapshot.taken else _utc(period.starts)}",
        f"EndTime={_utc(period.ends)}",
        f"Flags=IGNORE_JOBS,{MARK}{',MAGNETIC' if is_open else ''}",
    ]
    if choice.nodes:
        yield [f"ReservationName={name}", f"Nodes={fold(choice.nodes)}", *terms]
    for node_name, count in choice.cards.items():
        node = snapshot.nodes[node_name]
        # Here Slurm takes `cpu` for a number of cores.
        tres = f"gres/gpu:{choice.gpu_type}={count},cpu={cpus_for(snapshot, node, count) // node.threads_per_core}"
        place = f"Nodes={node_name}", f"PartitionName={partition_of(snapshot, node)}", f"TRES={tres}"
        yield [f"ReservationName={name}.{node_name}", *place, *terms]


def _utc(moment: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(moment))


def create(controller: Session, parts: Sequence[Sequence[str]]) -> None:
    """All of them or none, even if the run dies."""
    undo: list[list[str]] = []
    for settings in parts:
        earlier, undo = undo, [*undo, *_ending(settings[0])]
        controller.on_disconnect("reserve", *undo)
        output = controller.run("env", "TZ=UTC", "scontrol", "create", "reservation", *settings)
        if not output.ok:
            for command in earlier:
                controller.run(*command)
            controller.on_disconnect("reserve")
            raise LabslurmError(
                f"{controller.name}: Slurm refused {settings[1]}, so nothing is reserved",
                "If its cores are reserved already, ask for fewer cards or name other --nodes.",
                output.last_lines(2),
            )
    controller.on_disconnect("reserve")


def _ending(named: str) -> list[list[str]]:
    """Slurm deletes none that a job runs in. Such a one is made to expire, which then leaves its jobs alone."""
    return [["scontrol", "update", named, CLOSED], ["sh", "-c", _DELETE_OR_EXPIRE, "sh", named]]


_DELETE_OR_EXPIRE = 'scontrol delete "$1" || scontrol update "$1" EndTime=now+2'


def end(controller: Session, name: str) -> None:
    for command in _ending(f"ReservationName={name}"):
        controller.check_output(*command)
