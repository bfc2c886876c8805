"""Small programs that only some commands send to a host."""

import json
from typing import Any

from labslurm.catalog.bundle import AGENT, ONHOST
from labslurm.errors import LabslurmError
from labslurm.transport.session import Session


def run_script(session: Session, name: str, request: object, seconds: float) -> Any:
    """Run <name>.py of agent/ or of onhost/ there, and return what it prints as JSON. It can import neither."""
    path = AGENT / f"{name}.py"
    source = (path if path.exists() else ONHOST / path.name).read_text("utf-8")
    output = session.run(session.python, "-I", "-", json.dumps(request), stdin=source, timeout=seconds)
    try:
        return json.loads(output.stdout)
    except ValueError:
        cause = f"{session.name}: {name} gave no whole answer"
        raise LabslurmError(cause, "Look on it for a hung or very slow disk.", output.last_lines(2)) from None
