"""Changing PAM or sshd without locking anyone out: one host first, a fresh login as proof, and a timer that undoes."""

import secrets
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.engine.apply import apply_todos
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.errors import LabslurmError
from labslurm.hostlist import fold
from labslurm.plan.model import Todo
from labslurm.transport.openssh import ConnectError
from labslurm.transport.session import Session

SCRIPT = "/var/lib/labslurm/login-guard.sh"
UNDO_SECONDS = 300
GUARD_LEFTOVERS = Leftovers(
    (
        "/etc/systemd/system/labslurm-login-undo.service",
        "/etc/systemd/system/labslurm-login-undo.timer",
        "/run/labslurm-login-guard.lock",
    )
)
_ON_DISCONNECT = "login-guard"
_RELOAD_SECONDS = 15


def apply_guarded(
    ctx: Context,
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
        local, host = ctx.pool[todo.task.host].connection.local, record.hosts.get(todo.task.host)
        return (local, host.is_controller, host.is_login) if host else (local, False, False)

    first, *others = sorted(todos, key=stakes)
    # A batch is what Ansible does at once, so that no host's timer runs out while it waits for its turn.
    batches = [[first], *(others[at : at + ctx.pool.forks] for at in range(0, len(others), ctx.pool.forks))]
    saved = [*files, f"{paths.STAMPS}/{first.task.role}"]
    with ctx.report.phase(title, len(todos)) as phase:
        for batch in batches:
            hosts = [todo.task.host for todo in batch]
            try:
                ctx.pool.each(hosts, lambda session: _arm(session, saved))
                apply_todos(ctx, batch, phase.detail)
                ctx.pool.each(hosts, lambda session: _verify(ctx, session, check))
            except LabslurmError as error:
                raise _undone(ctx, hosts, error) from None
            ctx.pool.each(hosts, _keep)
            phase.advance(len(batch))


def _arm(session: Session, files: Collection[str]) -> None:
    session.write(SCRIPT, Path(__file__).with_name("login_guard.sh").read_bytes())
    # Not at once: a task of a run that was interrupted may still be writing, and would leave half a change behind.
    session.on_disconnect(_ON_DISCONNECT, ["sh", SCRIPT, "undo_in", "10"])
    session.check_output("sh", SCRIPT, "arm", str(UNDO_SECONDS), *files, timeout=120)


def _verify(ctx: Context, session: Session, check: Callable[[Session], None]) -> None:
    check(session)
    log_in_afresh(ctx, session)


def log_in_afresh(ctx: Context, session: Session) -> None:
    try:
        fresh = _new_session(ctx, session)
    except ConnectError as error:
        raise LabslurmError(
            f"{session.name}: a fresh login as {session.user} fails after the change",
            "See `journalctl -u ssh` there for what in its PAM or sshd settings is in the way.",
            (error.cause, *error.evidence),
        ) from None
    fresh.hang_up()
    fresh.wait_closed(10)


def _new_session(ctx: Context, like: Session) -> Session:
    """A new login, and sudo too. sshd does not listen for a moment after a reload; a refused key is not tried twice."""
    deadline = time.monotonic() + _RELOAD_SECONDS
    while True:
        token = secrets.token_hex(6)
        try:
            return Session(like.name, like.connection, ctx.pool.folder / token, f"LABSLURM_RUN={token}", ctx.pool.log)
        except ConnectError as error:
            if error.kind != "unreachable" or time.monotonic() > deadline:
                raise
        time.sleep(1)


def _keep(session: Session) -> None:
    session.check_output("sh", SCRIPT, "keep", timeout=120)
    session.on_disconnect(_ON_DISCONNECT)


def _undone(ctx: Context, hosts: Collection[str], error: LabslurmError) -> LabslurmError:
    outcome = f"the login settings of {fold(hosts)} go back by themselves within {UNDO_SECONDS // 60} minutes"
    with suppress(LabslurmError):
        ctx.pool.each(hosts, lambda session: session.check_output("sh", SCRIPT, "undo", timeout=120))
        outcome = f"the login settings of {fold(hosts)} are back as they were"
    return LabslurmError(f"{error.cause}; {outcome}", error.remedy, error.evidence)
