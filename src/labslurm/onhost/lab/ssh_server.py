"""Inside the job of `lab code`: an sshd of the user's own for each connection, on no port.

The keeper starts them, and not the visiting step, so that what a connection leaves running outlives it.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping

from . import keeper
from .errors import LabError
from .ssh_keys import Keys

KEYS_VARIABLE = "LAB_CODE_KEYS"
_LONGEST_MESSAGE = 128 * 1024
# sshd sets these itself, or they belong to the login that happened to submit the job.
_NOT_PASSED_ON = re.compile(
    r"SSH_\w+|XDG_(SESSION_\w+|RUNTIME_DIR)|DBUS_\w+|TERM|DISPLAY|(OLD)?PWD|SHLVL|_|ENVIRONMENT"
)
_SETTINGS = (
    "UsePAM no",
    "AuthenticationMethods publickey",
    "StrictModes no",  # It would refuse a folder under /tmp.
    "PidFile none",
    "PrintLastLog no",
    "PrintMotd no",
    "LogLevel ERROR",
    "ClientAliveInterval 60",  # A laptop that was shut must not hold the cards.
    "ClientAliveCountMax 5",
    "AcceptEnv LANG LC_*",
    "Subsystem sftp internal-sftp",
)


def keep(idle_seconds: float) -> None:
    """Returns once no connection has been open for that long."""
    listener, last_use = keeper.listen(), time.monotonic()
    sessions: list[threading.Thread] = []
    while sessions or time.monotonic() - last_use < idle_seconds:
        if connection := keeper.accept(listener, 1):
            sessions.append(threading.Thread(target=_serve, args=(connection,), daemon=True))
            sessions[-1].start()
        if sessions:
            last_use = time.monotonic()
        sessions = [session for session in sessions if session.is_alive()]


def enter() -> None:
    """Hands this step's input and output to the keeper, and stays for as long as they are in use."""
    with keeper.visit() as connection:
        socket.send_fds(connection, [os.environ.get(KEYS_VARIABLE, "").encode()], [0, 1, 2])
        if trouble := connection.recv(4096):
            raise LabError(trouble.decode(errors="replace"), "Tell your administrator.")


def _serve(connection: socket.socket) -> None:
    with connection:
        message, streams, _, _ = socket.recv_fds(connection, _LONGEST_MESSAGE, 3)
        try:
            _run_sshd(Keys(*json.loads(message)), streams)
        except (OSError, ValueError) as error:
            connection.send(f"sshd did not start in the job: {error}".encode())
        finally:
            for stream in streams:
                os.close(stream)


def _run_sshd(keys: Keys, streams: list[int]) -> None:
    program = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin") or "/usr/sbin/sshd"
    with tempfile.TemporaryDirectory(prefix="lab-code-") as folder:
        files = {"host_key": keys.host_key, "authorized_keys": keys.authorized, "config": config(folder, os.environ)}
        for name, text in files.items():
            with open(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(os.fsencode(text))
        command = (program, "-i", "-e", "-f", f"{folder}/config")
        subprocess.run(command, stdin=streams[0], stdout=streams[1], stderr=streams[2], check=False)


def config(folder: str, environment: Mapping[str, str]) -> str:
    """sshd clears the environment. A value that its file cannot hold on every version is left out."""
    variables = [
        f'"{name}={value}"'
        for name, value in environment.items()
        if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and not _NOT_PASSED_ON.fullmatch(name)
        if value.isprintable() and not set(value) & set("\"'\\#")
    ]
    lines = [f'HostKey "{folder}/host_key"', f'AuthorizedKeysFile "{folder}/authorized_keys"', *_SETTINGS]
    return "\n".join([*lines, *([f"SetEnv {' '.join(variables)}"] if variables else ()), ""])
