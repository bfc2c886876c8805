"""Changing PAM or sshd without locking anyone out: one host first, a fresh login as proof, and a timer that undoes."""

import secrets
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.operations.apply import apply_todos
from labslurm.operations.run import Run
from labslurm.operations.undo import todos_of
from labslurm.plan.leftovers import Leftovers
from labslurm.plan.model import Todo
from labslurm.remote.openssh import ConnectError
from labslurm.remote.roles import Work
from labslurm.remote.session import Session

SCRIPT = "/var/lib/labslurm/login-guard.sh"
UNDO_SECONDS = 300
LEFTOVERS = Leftovers(
    (
        "/etc/systemd/system/labslurm-login-undo.service",
        "/etc/systemd/system/labslurm-login-undo.timer",
        "/run/labslurm-login-guard.lock",
    )
)
_PROMISE = "login-guard"
_RELOAD_SECONDS = 15


def apply_guarded(
    run: Run,
    record: Record,
    title: str,
    todos: Sequence[Todo],
    files: Collection[str],
    check: Callable[[Session], None] = lambda _: None,
) -> None:
    """`todos` has one role for each host, which changes only `files`. `check` raises unless the change works."""
    if not todos:
        return

    def stakes(todo: Todo) -> tuple[bool, bool, bool]:
        # A local connection proves nothing about sshd.
        local, host = run.fleet[todo.step.host].connection.local, record.hosts.get(todo.step.host)
        return (local, host.is_controller, host.is_login) if host else (local, False, False)

    first, *others = sorted(todos, key=stakes)
    # A batch is what Ansible does at once, so that no host's timer runs out while it waits for its turn.
    batches = [[first], *(others[at : at + run.fleet.forks] for at in range(0, len(others), run.fleet.forks))]
    saved = [*files, f"{paths.STAMPS}/{first.step.role}"]
    with run.report.phase(title, len(todos)) as phase:
        for batch in batches:
            hosts = [todo.step.host for todo in batch]
            try:
                run.fleet.each(hosts, lambda session: _arm(session, saved))
                apply_todos(run, record, batch, phase.detail)
                run.fleet.each(hosts, lambda session: _prove(run, session, check))
            except LabslurmError as error:
                raise _undone(run, hosts, error) from None
            run.fleet.each(hosts, _keep)
            phase.advance(len(batch))


def undo_guarded(run: Run, record: Record, title: str, work: Work, files: Collection[str]) -> None:
    """For hosts that leave. Without the parts, which would add their secrets."""
    apply_guarded(replace(run, parts=()), record, title, todos_of(work), files)


def _arm(session: Session, files: Collection[str]) -> None:
    session.write(SCRIPT, Path(__file__).with_name("login_guard.sh").read_bytes())
    # Not at once: a task of a run that was cut off may still be writing, and would leave half a change behind.
    session.promise(_PROMISE, ["sh", SCRIPT, "undo_in", "10"])
    session.must("sh", SCRIPT, "arm", str(UNDO_SECONDS), *files, timeout=120)


def _prove(run: Run, session: Session, check: Callable[[Session], None]) -> None:
    check(session)
    log_in_afresh(run, session)


def log_in_afresh(run: Run, session: Session) -> None:
    try:
        fresh = _new_session(run, session)
    except ConnectError as error:
        raise LabslurmError(
            f"{session.name}: a fresh login as {session.user} fails after the change",
            "See `journalctl -u ssh` there for what in its PAM or sshd settings is in the way.",
            (error.cause, *error.evidence),
        ) from None
    fresh.hang_up()
    fresh.wait_closed(10)


def _new_session(run: Run, like: Session) -> Session:
    """A new login, and sudo too. sshd does not listen for a moment after a reload; a refused key is not tried twice."""
    deadline = time.monotonic() + _RELOAD_SECONDS
    while True:
        token = secrets.token_hex(6)
        try:
            return Session(like.name, like.connection, run.fleet.folder / token, f"LABSLURM_RUN={token}", run.fleet.log)
        except ConnectError as error:
            if error.kind != "unreachable" or time.monotonic() > deadline:
                raise
        time.sleep(1)


def _keep(session: Session) -> None:
    session.must("sh", SCRIPT, "keep", timeout=120)
    session.promise(_PROMISE)


def _undone(run: Run, hosts: Collection[str], error: LabslurmError) -> LabslurmError:
    outcome = f"the login settings of {fold(hosts)} go back by themselves within {UNDO_SECONDS // 60} minutes"
    with suppress(LabslurmError):
        run.fleet.each(hosts, lambda session: session.must("sh", SCRIPT, "undo", timeout=120))
        outcome = f"the login settings of {fold(hosts)} are back as they were"
    return LabslurmError(f"{error.cause}; {outcome}", error.remedy, error.evidence)
