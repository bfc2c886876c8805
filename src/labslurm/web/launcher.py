"""The program of a notebook's job: it tells the hub that it has started, and becomes JupyterLab.

It travels in the job's script, so it imports nothing of ours. Its arguments are the hub's URL and a range of ports.
"""

import json
import os
import random
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from typing import Any

# It holds cards meanwhile, so it outwaits a restart of the hub and no more.
PATIENCE_SECONDS = 600


def free_port(first: int, last: int) -> int:
    for port in random.sample(range(first, last + 1), last - first + 1):
        with socket.socket() as trial:
            try:
                trial.bind(("", port))
            except OSError:
                continue
        return port
    sys.exit(f"No port from {first} to {last} is free on this node.")


def call_hub(hub: str, port: int) -> Any:
    """munge says whose job this is, so no secret waits in the queue."""
    claim = json.dumps({"notebook": os.environ["SLURM_JOB_ID"], "port": port})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            credential = subprocess.run(["/usr/bin/munge", "-s", claim], capture_output=True, check=True).stdout
            with direct.open(f"{hub}/hub/api/notebook-started", credential, timeout=90) as answer:
                return json.load(answer)
        except (OSError, subprocess.CalledProcessError) as error:
            if time.monotonic() > deadline or (isinstance(error, urllib.error.HTTPError) and error.code == 403):
                sys.exit(f"The hub at {hub} has not taken this notebook: {error}")
        time.sleep(2)


def main() -> None:
    hub, first, last = sys.argv[1:]
    given = call_hub(hub, free_port(int(first), int(last)))
    # The key stays in memory, and goes with the job.
    pem = os.memfd_create("notebook.pem", 0)
    os.write(pem, given["pem"].encode())
    files = dict.fromkeys(("JUPYTERHUB_SSL_KEYFILE", "JUPYTERHUB_SSL_CERTFILE"), f"/proc/self/fd/{pem}")
    # The real folder and not its link, which an upgrade moves.
    folder = os.path.realpath(sys.prefix)
    path = {"PATH": f"{os.environ.get('PATH', '')}:{folder}/bin"}
    options = ["--ServerApp.port_retries=0", "--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    program = f"{folder}/bin/jupyterhub-singleuser"
    os.execve(program, [program, *options], {**os.environ, **given["environment"], **files, **path})


if __name__ == "__main__":
    main()
