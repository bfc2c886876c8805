"""Running the roles that have work to do, and stamping them."""

import base64
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from labslurm.catalog import paths
from labslurm.catalog.digests import dependencies_digest
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.plain_files import needing_no_role, write_files
from labslurm.plan.model import Todo
from labslurm.plan.stamps import Stamp
from labslurm.plan.tasks import Task
from labslurm.transport.alike import Work
from labslurm.transport.roles import run_roles
from labslurm.transport.session import Session
from labslurm.transport.troubles import watching

MUNGE_KEY_BYTES = 1024
Extras = Mapping[str, Any]


def run_work(
    ctx: Context,
    work: Work,
    on_task: Callable[[str], None],
    time_limit: bool = True,
    may_share: Collection[tuple[str, str]] = (),
) -> None:
    if ctx.proxy:
        # Each role gets it under its own name, and under that of the role for packages, which several include.
        for_apt = {"packages_environment": ctx.proxy}
        work = {
            host: {it: {**given, f"{it}_environment": ctx.proxy, **for_apt} for it, given in roles.items()}
            for host, roles in work.items()
        }
    if work:
        with watching(ctx.pool, work, limited=time_limit):
            run_roles(ctx.pool, work, ctx.roles, on_task, ctx.report.verbose, may_share)


def apply_in_phase(ctx: Context, title: str, todos: Sequence[Todo]) -> None:
    if hosts := {todo.task.host for todo in todos}:
        with ctx.report.phase(title, len(hosts)) as phase:
            apply_todos(ctx, todos, phase.detail)
            phase.advance(len(hosts))


def removing(tasks: Iterable[Task]) -> list[Todo]:
    """Their stamps stay, but match no inputs: an install would run those roles again."""
    return [Todo(task, "leaves the cluster") for task in tasks]


def apply_todos(
    ctx: Context,
    todos: Sequence[Todo],
    on_task: Callable[[str], None],
    extras: Callable[[Todo], Extras] = lambda _: {},
    time_limit: bool = True,
) -> None:
    """`extras` gives the variables that belong in no plan or stamp: secrets, and paths on this machine."""
    work: dict[str, dict[str, dict[str, Any]]] = {}
    tasks: dict[str, list[Task]] = {}
    plain = needing_no_role(ctx, todos)
    written = {todo.key for todo in plain}
    for todo in todos:
        task = todo.task
        tasks.setdefault(task.host, []).append(task)
        if todo.key in written:
            continue
        variables = {**task.variables, **task.unstamped, **extras(todo), **task.secrets(ctx.pool[task.host])}
        variables |= {f"{task.role}_restart": not todo.forced} if task.service else {}
        work.setdefault(task.host, {})[task.role] = variables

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

    ctx.pool.each(tasks, clear)
    may_share = {todo.key for todo in todos if todo.on_new_host and ctx.role(todo.task).runs_alike}
    failures = write_files(ctx, plain)
    run_work(ctx, {host: roles for host, roles in work.items() if host not in failures}, on_task, time_limit, may_share)
    for error in failures.values():
        raise error
    ctx.pool.each(tasks, stamp)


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
