"""Running the roles that have work to do, and stamping them."""

import base64
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from labslurm.catalog import paths
from labslurm.catalog.digests import dependencies_digest
from labslurm.cluster.record import Record
from labslurm.operations.run import Run
from labslurm.plan.model import Todo
from labslurm.plan.stamps import Stamp
from labslurm.plan.steps import Step
from labslurm.remote.roles import Work, run_roles
from labslurm.remote.session import Session
from labslurm.remote.troubles import watching

MUNGE_KEY_BYTES = 1024
Extras = Mapping[str, Any]


def run_work(run: Run, work: Work, on_task: Callable[[str], None]) -> None:
    if run.proxy:
        # For every role, since several include the one for packages.
        proxy = dict.fromkeys(("packages_environment", "hooks_environment"), run.proxy)
        work = {host: {role: {**given, **proxy} for role, given in roles.items()} for host, roles in work.items()}
    if work:
        # Hooks have time limits of their own, of up to a day.
        with watching(run.fleet, work, limited=not any("hooks" in roles for roles in work.values())):
            run_roles(run.fleet, work, on_task, run.report.verbose)


def apply_todos(
    run: Run,
    record: Record,
    todos: Sequence[Todo],
    on_task: Callable[[str], None],
    extras: Callable[[Todo], Extras] = lambda _: {},
) -> None:
    """`extras` gives the variables that belong in no plan or stamp: secrets, and paths on this machine."""
    work: dict[str, dict[str, dict[str, Any]]] = {}
    steps: dict[str, list[Step]] = {}
    for todo in todos:
        step = todo.step
        variables = {**step.variables, **step.unstamped, **extras(todo)}
        variables |= {f"{step.role}_restart": not todo.forced} if step.service else {}
        for part in run.parts:
            variables |= part.secrets(run, record, todo)
        work.setdefault(step.host, {})[step.role] = variables
        steps.setdefault(step.host, []).append(step)

    def clear(session: Session) -> None:
        # An empty stamp matches no inputs, yet still says that the role may have left something to undo.
        for step in steps[session.name]:
            session.write(f"{paths.STAMPS}/{step.role}", b"")

    def stamp(session: Session) -> None:
        for step in steps[session.name]:
            if step.undoes:
                clear_stamps(session, [step.role])
            else:
                write_stamp(session, step.role, step.digest, step.watched)

    run.fleet.each(work, clear)
    run_work(run, work, on_task)
    run.fleet.each(work, stamp)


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
