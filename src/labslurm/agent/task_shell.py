"""Running the commands of Ansible's tasks."""

from __future__ import annotations

import base64
import os
import subprocess
from typing import IO, Any

from .commands import OUTPUT_LIMIT

# As the login and sudo have made it. The roles read what programs print, so that must be English.
# Python would look in the home for packages, which may shadow the system's, and hang if the home does.
_ENVIRONMENT = {**os.environ, "HOME": "/root", "LC_ALL": "C.UTF-8", "LANGUAGE": "", "PYTHONNOUSERSITE": "1"}


def shell(command: str, stdin: str, run: str) -> dict[str, Any]:
    """All three streams are in base64. It has no time limit, and ends with the run, whose mark it carries."""
    # Not pipes, which something that the command leaves running would hold open.
    with _in_memory() as given, _in_memory() as stdout, _in_memory() as stderr:
        given.write(base64.b64decode(stdin))
        given.seek(0)
        code = subprocess.call(
            ["/bin/sh", "-c", command],
            stdin=given,
            stdout=stdout,
            stderr=stderr,
            env={**_ENVIRONMENT, "LABSLURM_RUN": run},
            cwd="/",
            start_new_session=True,
        )
        return {"code": code, "stdout": _encoded(stdout), "stderr": _encoded(stderr)}


def _in_memory() -> IO[bytes]:
    return open(os.memfd_create("labslurm"), "w+b")


def _encoded(file: IO[bytes]) -> str:
    file.seek(0)
    return base64.b64encode(file.read(OUTPUT_LIMIT)).decode()
