"""The reservation in which test jobs run ahead of the queue."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from labslurm import slurm
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.plan.service import UNVERIFIED
from labslurm.polling import allowing_for, poll
from labslurm.transport.session import Session

RESERVATION = "labslurm-verify"  # also the name of each test job
MINUTES = 30
_DELETE = ["scontrol", "delete", f"ReservationName={RESERVATION}"]


def has_rivals(controller: Session) -> bool:
    """Whether a waiting job or a reservation could keep a test job from a node that has room."""
    waiting = controller.check_output("squeue", "--all", "--noheader", "--states=PENDING", "--format=%i")
    return bool(waiting.strip()) or "ReservationName=" in controller.check_output("scontrol", "show", "reservations")


@contextmanager
def reserved(controller: Session, nodes: Collection[str], user: str, drain_unless_passed: bool) -> Iterator[None]:
    """No other job starts on the nodes meanwhile. It is undone even if the run dies."""
    undo = [slurm.drain_command(nodes, UNVERIFIED)] if drain_unless_passed else []
    undo += [["scancel", f"--reservation={RESERVATION}"], _DELETE]
    controller.on_disconnect("reservation", *undo)
    controller.run(*_DELETE)
    controller.check_output(
        *("scontrol", "create", "reservation", f"ReservationName={RESERVATION}", f"Nodes={fold(nodes)}"),
        *(
            f"Users={user}",
            "StartTime=now",
            f"Duration={allowing_for(len(nodes), MINUTES * 60) // 60}",
            "Flags=MAINT,IGNORE_JOBS",
        ),
    )
    try:
        yield
    except LabslurmError:
        with suppress(LabslurmError):
            for command in undo[:-1]:
                controller.run(*command)
            poll(lambda: controller.run(*_DELETE).ok, 10)
            controller.on_disconnect("reservation")
        raise
    if not poll(lambda: controller.run(*_DELETE).ok, 20):
        controller.check_output(*_DELETE)
    controller.on_disconnect("reservation")
