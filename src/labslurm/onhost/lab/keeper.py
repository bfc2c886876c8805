"""The program of a job that its owner comes back to, and the way to it.

The keeper listens on a socket of its node that has no file and no port. A visitor is a step of the job, which Slurm
lets only the owner start. Each side also asks the kernel whose the other is.
"""

from __future__ import annotations

import os
import socket
import struct
import time

from .errors import LabError

_START_SECONDS = 60


def _address() -> str:
    if "SLURM_JOB_ID" not in os.environ:
        raise LabError("this runs only inside a job", "See `lab --help`.")
    return f"\0labslurm-lab-{os.environ['SLURM_JOB_ID']}"


def is_own(connection: socket.socket) -> bool:
    _, uid, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(uid == os.getuid())


def listen() -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    try:
        listener.bind(_address())
    except OSError as error:
        raise LabError(f"cannot open the job's socket: {error.strerror}", "Start it again.") from None
    listener.listen()
    return listener


def accept(listener: socket.socket, seconds: float) -> socket.socket | None:
    """The owner's next visit, if one comes in time."""
    listener.settimeout(seconds)
    try:
        connection, _ = listener.accept()
    except socket.timeout:
        return None
    if is_own(connection):
        return connection
    connection.close()
    return None


def visit() -> socket.socket:
    """The job may have started only this moment."""
    deadline = time.monotonic() + _START_SECONDS
    while True:
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        if connection.connect_ex(_address()) == 0 and is_own(connection):
            return connection
        connection.close()
        if time.monotonic() > deadline:
            raise LabError(
                "the job does not answer", f"End it with `scancel {os.environ['SLURM_JOB_ID']}`, and try again."
            )
        time.sleep(0.1)
