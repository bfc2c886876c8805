"""Inside the job of `lab notebook`: JupyterLab behind a token, which only the job's owner is told."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple

from . import keeper, slurm
from .errors import LabError
from .nodes import parse_nodes
from .site import Site

_CLUSTERS_OWN = "/opt/labslurm-jupyter/bin"
_START_SECONDS = 300
HOW_TO_GET = "Install it in your environment with `pip install jupyterlab`, or ask your administrator to turn `web` on."


class Server(NamedTuple):
    address: str
    port: int
    token: str


def find() -> str | None:
    return shutil.which("jupyter-lab") or shutil.which("jupyter-lab", path=_CLUSTERS_OWN)


def keep(site: Site) -> int:
    """Returns JupyterLab's exit code."""
    listener, program, node = keeper.listen(), find(), os.environ["SLURMD_NODENAME"]
    if not program:
        raise LabError(f"{node} has no JupyterLab in your PATH", HOW_TO_GET)
    address = parse_nodes(slurm.run(("scontrol", "--all", "show", "node", node)))[node].address
    server = Server(address, _free_port(address, *site.open_ports), secrets.token_hex(24))
    with tempfile.NamedTemporaryFile("w", prefix="lab-notebook-", suffix=".json") as config:
        # JupyterLab 3 knows the token by one name, and 4 by the other.
        json.dump({name: {"token": server.token} for name in ("ServerApp", "IdentityProvider")}, config)
        config.flush()
        options = (f"--config={config.name}", f"--ip={address}", f"--port={server.port}", "--ServerApp.port_retries=0")
        with subprocess.Popen((program, "--no-browser", *options)) as process:
            try:
                _wait_until_closed_to_others(server, process)
                while process.poll() is None:
                    if connection := keeper.accept(listener, 1):
                        with connection, suppress(OSError):
                            connection.send(json.dumps(server).encode())
            finally:
                process.kill()
    return process.returncode


def ask() -> bytes:
    """The Server as JSON once it is ready, or nothing if it has ended."""
    with keeper.visit() as connection, suppress(ConnectionResetError):
        return connection.recv(4096)
    return b""


def _free_port(address: str, first: int, last: int) -> int:
    for _ in range(50):
        port = first + secrets.randbelow(last - first + 1)
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe, suppress(OSError):
            probe.bind((address, port))
            return port
    raise LabError(f"found no free port from {first} to {last} on {address}", "Tell your administrator.")


def _wait_until_closed_to_others(server: Server, process: subprocess.Popen[bytes]) -> None:
    """A user's own settings of Jupyter could let everyone in."""
    deadline = time.monotonic() + _START_SECONDS
    while (status := _status_without_token(server)) is None:
        if process.poll() is not None or time.monotonic() > deadline:
            raise LabError("JupyterLab did not start", "What it printed above may say why.")
        time.sleep(0.2)
    if status not in (401, 403):
        raise LabError(
            f"JupyterLab answered {status} to a visitor without the token, so it was stopped",
            "Remove what ~/.jupyter says about tokens, logins and base_url.",
        )


def _status_without_token(server: Server) -> int | None:
    connection = HTTPConnection(server.address, server.port, timeout=30)
    try:
        connection.request("GET", "/api/kernels")
        return connection.getresponse().status
    except (OSError, HTTPException):
        return None
    finally:
        connection.close()
