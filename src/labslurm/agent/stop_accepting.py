"""Make a daemon's TCP ports ignore new connections, until it exits. Prints how many ports that was done for.

As it shuts down, slurmctld leaves new connections in its backlog, and then resets them. srun gives up on a reset, which
fails its job, but it tries again where it gets no answer.
"""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import socket
import struct
import sys
import time

PIDFD_GETFD, SO_ATTACH_FILTER = 438, 26
# Classic BPF: load the TCP flags, drop the packet if SYN is set, and else keep all of it.
DROP_SYN = ((0x30, 0, 0, 13), (0x45, 0, 1, 0x02), (0x06, 0, 0, 0), (0x06, 0, 0, 0xFFFFFFFF))
# For the connections that are under way to be accepted.
SETTLE_SECONDS = 0.3


def stop_accepting(pid: int) -> int:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in DROP_SYN))
    program = struct.pack("HP", len(DROP_SYN), ctypes.addressof(code))
    process, ports = os.pidfd_open(pid), 0
    for number in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(OSError):  # It may have been closed meanwhile.
            if not os.readlink(f"/proc/{pid}/fd/{number}").startswith("socket:"):
                continue
            if (copy := ctypes.CDLL(None).syscall(PIDFD_GETFD, process, int(number), 0)) < 0:
                continue
            with socket.socket(fileno=copy) as port:
                if port.family != socket.AF_UNIX and port.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                    port.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
                    ports += 1
    time.sleep(SETTLE_SECONDS if ports else 0)
    return ports


if __name__ == "__main__":
    try:
        print(stop_accepting(json.loads(sys.argv[1])))
    except OSError:  # It is not running.
        print(0)
