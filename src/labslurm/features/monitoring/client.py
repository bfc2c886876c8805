"""Asking a host about its monitoring services."""

import json
from typing import Any

from labslurm.errors import LabslurmError
from labslurm.transport.session import Session

_PROGRAM = ("env", "--chdir=/usr/local/libexec/labslurm", "python3", "-BEsm", "onhost.monitoring_client")


class NoAnswer(LabslurmError):
    pass


def ask(session: Session, question: str, *arguments: str) -> Any:
    """The questions are in onhost/monitoring_client.py."""
    output = session.run(*_PROGRAM, question, *arguments, timeout=150)
    if not output.ok:
        cause = f"{session.name}: monitoring does not work: {' '.join(output.last_lines(1))}"
        raise NoAnswer(cause, "Run `labslurm install`.")
    return json.loads(output.stdout)
