"""Running the roles that have work to do, and stamping them."""

import base64
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from labslurm.catalog import paths
from labslurm.catalog.digests import dependencies_digest
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.plan.model import Todo
from labslurm.plan.stamps import Stamp
from labslurm.plan.tasks import Task
from labslurm.transport.roles import Work, run_roles
from labslurm.transport.session import Session
from labslurm.transport.troubles import watching

MUNGE_KEY_BYTES = 1024
Extras = Mapping[str, Any]


def run_work(ctx: Context, work: Work, on_task: Callable[[str], None]) -> None:
    if ctx.proxy:
        # For every role, since several include the one for packages.
        proxy = dict.fromkeys(("packages_environment", "hooks_environment"), ctx.proxy)
        work = {host: {role: {**given, **proxy} for role, given in roles.items()} for host, roles in work.items()}
    if work:
        # Hooks have time limits of their own, of up to a day.
        with watching(ctx.pool, work, limited=not any("hooks" in roles for roles in work.values())):
            run_roles(ctx.pool, work, on_task, ctx.report.verbose)


def apply_todos(
    ctx: Context,
    record: Record,
    todos: Sequence[Todo],
    on_task: Callable[[str], None],
    extras: Callable[[Todo], Extras] = lambda _: {},
) -> None:
    """`extras` gives the variables that belong in no plan or stamp: secrets, and paths on this machine."""
    work: dict[str, dict[str, dict[str, Any]]] = {}
    tasks: dict[str, list[Task]] = {}
    for todo in todos:
        task = todo.task
        variables = {**task.variables, **task.unstamped, **extras(todo)}
        variables |= {f"{task.role}_restart": not todo.forced} if task.service else {}
        for feature in ctx.features:
            variables |= feature.secrets(ctx, record, todo)
        work.setdefault(task.host, {})[task.role] = variables
        tasks.setdefault(task.host, []).append(task)

    def clear(session: Session) -> None:
        # An empty stamp matches no inputs, yet still says that the role may have left something to undo.
        for task in tasks[session.name]:
            session.write(f"{paths.STAMPS}/{task.role}", b"")

    def stamp(session: Session) -> None:
        for task in tasks[session.name]:
            if task.undoes:
                clear_stamps(session, [task.role])
            else:
                write_stamp(session, task.role, task.digest, task.watched)

    ctx.pool.each(work, clear)
    run_work(ctx, work, on_task)
    ctx.pool.each(work, stamp)


def clear_stamps(session: Session, names: Iterable[str]) -> None:
    session.call("remove", paths=[f"{paths.STAMPS}/{name}" for name in names])


def write_stamp(session: Session, name: str, inputs: str, watched: Collection[str]) -> None:
    stamp = Stamp(inputs, session.call("fingerprints", paths=list(watched)), dependencies_digest(name))
    session.write(f"{paths.STAMPS}/{name}", stamp.encode())


def munge_key(controller: Session, previous: Record) -> str:
    """The cluster's key, which is made once and kept on the controller."""
    key = controller.read(paths.MASTER_MUNGE_KEY)
    if key is None:
        key = (previous.installed and controller.read(paths.MUNGE_KEY)) or secrets.token_bytes(MUNGE_KEY_BYTES)
        controller.write(paths.MASTER_MUNGE_KEY, key)
    return base64.b64encode(key).decode()
