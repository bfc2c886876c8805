"""Full disks, hung mounts and lost connections: they make any step fail or hang, and its own words may not say so."""

import math
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from labslurm.errors import LabslurmError
from labslurm.polling import allowing_for
from labslurm.transport.pool import ConnectionPool, in_parallel
from labslurm.transport.session import Session

_WRITTEN = (
    *("/etc", "/etc/slurm", "/opt", "/root", "/run", "/tmp", "/usr/local"),
    *("/var/cache", "/var/lib/labslurm", "/var/log", "/var/spool", "/var/tmp"),
)
FULL_BYTES = 5 * 2**20
LOOK_SECONDS = 15
# Longer than the 90 s for which an NFS server holds its clients back after a restart.
HUNG_SECONDS = 120
ROLES_SECONDS = 2 * 3600


def explain(pool: ConnectionPool, error: LabslurmError) -> None:
    """Add the hosts' troubles to the error of a run that was changing them."""

    def troubles(session: Session) -> list[str]:
        try:
            hung, full = _look(session)
        except LabslurmError as silence:
            return [silence.cause]
        found = (("a mount or disk hangs at", hung), ("the disk is full at", full))
        return [f"{session.name}: {what} {', '.join(folders)}" for what, folders in found if folders]

    if pool.locked:
        said = "\n".join((error.cause, *error.evidence))
        lines = [line for found in in_parallel(troubles, list(pool.sessions.values()), pool.forks) for line in found]
        error.evidence += tuple(line for line in lines if line not in said)[:10]


@contextmanager
def watching(pool: ConnectionPool, hosts: Iterable[str], limited: bool = True) -> Iterator[None]:
    """Give up on a host whose roles hang. Ansible would wait for ever, and can only say that it is unreachable."""
    sessions, done = [pool[name] for name in hosts], threading.Event()
    seconds = allowing_for(len(sessions), ROLES_SECONDS) if limited else math.inf
    for session in sessions:
        threading.Thread(target=_watch, args=(session, done, seconds), daemon=True).start()
    try:
        yield
    except LabslurmError:
        for session in sessions:
            session.call("now")  # Raises if its connection has ended, which is then the cause.
        raise
    finally:
        done.set()


def _watch(session: Session, done: threading.Event, seconds: float) -> None:
    began = answered = time.monotonic()
    with suppress(LabslurmError):
        while not done.wait(LOOK_SECONDS):
            hung, _ = _look(session)
            answered = answered if hung else time.monotonic()
            if done.is_set():
                return
            if time.monotonic() - answered >= HUNG_SECONDS:
                cause = f"{session.name}: {hung[0]} has not answered in {HUNG_SECONDS} s, so its mount or disk is hung"
                session.give_up(LabslurmError(cause, "Fix that, then run the same command again."))
            elif time.monotonic() >= began + seconds:
                cause = f"{session.name}: the roles have not ended in {seconds / 3600:.0f} hours"
                session.give_up(LabslurmError(cause, "Look for a hung mount on the hosts, then run this again."))


def _look(session: Session) -> tuple[list[str], list[str]]:
    """The folders that hang, and those that are full."""
    free = session.call("free_bytes", 40, folders=_WRITTEN)
    hung = [folder for folder, room in free.items() if room is None]
    return hung, [folder for folder in _WRITTEN if folder not in hung and free[folder] < FULL_BYTES]
