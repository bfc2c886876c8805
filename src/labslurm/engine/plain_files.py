"""Writing the files that change on every host with each new node. Ansible would fork for each, on each host."""

import base64
from collections.abc import Sequence

from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.plan.model import Todo
from labslurm.transport.session import Session

_CONFIG = "slurm_config"


def needing_no_role(ctx: Context, todos: Sequence[Todo]) -> list[Todo]:
    """They are written before any role runs, so slurm.conf is left to its own if that must wait for another."""
    order = list(ctx.roles)
    earlier = order[: order.index(_CONFIG)]
    config_waits = any(todo.task.role in earlier and not todo.only_writes for todo in todos)
    return [todo for todo in todos if todo.only_writes and not (config_waits and todo.task.role == _CONFIG)]


def write_files(ctx: Context, todos: Sequence[Todo]) -> dict[str, LabslurmError]:
    """Return the hosts where it failed. As with a role, the others go on."""
    by_host: dict[str, list[Todo]] = {}
    for todo in todos:
        by_host.setdefault(todo.task.host, []).append(todo)

    def write(session: Session) -> LabslurmError | None:
        try:
            for todo in by_host[session.name]:
                for path in todo.only_writes:
                    content = base64.b64encode(todo.task.text_of(path).encode(errors="surrogateescape")).decode()
                    session.call("write", path=path, content=content, mode=0o644)
                    ctx.pool.log.trace(f"changed: [{session.name}] {path}")
        except LabslurmError as error:
            return error
        return None

    return {name: error for name, error in ctx.pool.each(by_host, write).items() if error}
