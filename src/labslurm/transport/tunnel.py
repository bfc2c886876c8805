"""A TCP connection made from a host, carried over the run's open connection to it.

A relay in Python does it rather than `ssh -W`, as sshd may forbid forwarding, and would not say why a connect failed.
"""

import shlex
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from labslurm.transport.session import Session

CONNECT_SECONDS = 6
ANSWER_SECONDS = 30
_MARK = "labslurm-tunnel:"
_RELAY = f"""
import os, select, socket, sys
try:
    far = socket.create_connection((sys.argv[1], int(sys.argv[2])), {CONNECT_SECONDS})
except OSError as error:
    sys.exit(print("\\n{_MARK}", error.strerror or error))
far.settimeout(None)
print("\\n{_MARK}", flush=True)
while True:
    if far in select.select([0, far], [], [])[0]:
        data = far.recv(65536)
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    else:
        data = os.read(0, 65536)
        far.sendall(data)
    if not data:
        break
"""


@contextmanager
def tunnel(session: Session, address: str, port: int) -> Iterator[socket.socket]:
    """Raises OSError with the host's own reason if it cannot connect."""
    # In hexadecimal, the program passes through any login shell.
    program = f'exec(bytes.fromhex("{_RELAY.encode().hex()}"))'
    argv = [session.python, "-I", "-c", program, address, str(port)]
    if not session.connection.local:
        sharing = ("-F", "/dev/null", "-T", f"-oControlPath={session.socket}", "-oProxyCommand=false")
        argv = [session.connection.ssh_executable, *sharing, "labslurm-session", shlex.join(argv)]
    near, far = socket.socketpair()
    with far:
        process = subprocess.Popen(argv, stdin=far.fileno(), stdout=far.fileno(), stderr=subprocess.DEVNULL)
    try:
        near.settimeout(ANSWER_SECONDS)
        _await_relay(near)
        yield near
    finally:
        near.close()
        process.kill()
        process.wait()


def _await_relay(near: socket.socket) -> None:
    with near.makefile("rb", buffering=0) as stream:
        # Whatever a shell profile prints comes first.
        for line in stream:
            before, mark, failure = line.decode(errors="replace").strip().partition(_MARK)
            if mark and not before:
                if failure:
                    raise OSError(failure.strip())
                return
    raise OSError("the host did not start the relay")
