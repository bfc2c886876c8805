"""Small programs that only some commands send to a host."""

import json
from typing import Any

from labslurm.catalog.bundle import AGENT
from labslurm.errors import LabslurmError
from labslurm.transport.session import Session


def run_script(session: Session, name: str, request: object, seconds: float) -> Any:
    """Run agent/<name>.py there, and return what it prints as JSON."""
    source = (AGENT / f"{name}.py").read_text("utf-8")
    output = session.run(session.python, "-I", "-", json.dumps(request), stdin=source, timeout=seconds)
    try:
        return json.loads(output.stdout)
    except ValueError:
        cause = f"{session.name}: {name} gave no whole answer"
        raise LabslurmError(cause, "Look on it for a hung or very slow disk.", output.last_lines(2)) from None
