"""Making the srun and sbatch of running jobs wait while a daemon is away for longer than they would by themselves.

They give munged two seconds, and slurmd and slurmctld ten. So for that time a script stands in for each in the build.
Its wait ends by itself too, so one that a run leaves behind does no harm.
"""

import shlex
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from labslurm.cluster.record import Record
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.errors import LabslurmError
from labslurm.transport.session import Session

COMMANDS = ("srun", "sbatch")
# For the commands that began before the gates to get their answer.
_SETTLE_SECONDS = 3
_ON_DISCONNECT = "gates"
_GATE = """\
# Written by labslurm while the controller moves. For its first 30 s, an answer may still be the old controller's.
called=$1; shift
answers() {{ [ -n "$(/usr/bin/find -H "$called" -mmin +0.5)" ] && {prefix}/bin/sinfo &>/dev/null; }}
while [ -n "${{SLURM_JOB_ID-}}" ] && ((SECONDS < 3600)) && ! [ "$called" -ef {real} ] && ! answers; do
    /bin/sleep 2
done
exec {real} "$@"
"""
_RESTART_GATE = """\
# Written by labslurm while it restarts a daemon.
called=$1; shift
is_recent() {{ [ -z "$(/usr/bin/find -H "$called" -mmin +10)" ]; }}
while [ -n "${{SLURM_JOB_ID-}}" ] && ! [ "$called" -ef {real} ] && is_recent; do /bin/sleep 1; done
exec {real} "$@"
"""
# bash opens its script by name, when bin/ may have the real command again. So the script stays in gated/, and what
# stands in bin/ only names it.
_CLOSE = """
cd "$0" && install -d -m 755 gated && { [ "$(head -c 2 "bin/$1")" = '#!' ] || ln -f "bin/$1" "gated/$1"; } &&
printf %s "$2" >gated/gate && chmod 644 gated/gate && mv gated/gate "gated/$1.gate" &&
printf %s "$3" >gated/gate && chmod 755 gated/gate && mv gated/gate "bin/$1"
"""
_OPEN = """
cd "$0" && for name; do
    [ "$(head -c 2 "bin/$name")" != '#!' ] || { ln -f "gated/$name" gated/new && mv gated/new "bin/$name"; } || exit
done
"""


def _nodes(ctx: Context, record: Record) -> Collection[str]:
    return record.nodes.keys() & ctx.pool.sessions.keys()


def opening(prefix: str) -> list[str]:
    return ["sh", "-c", _OPEN, prefix, *COMMANDS]


def closing(prefix: str, command: str, gate: str = _GATE) -> list[str]:
    script = gate.format(prefix=shlex.quote(prefix), real=shlex.quote(f"{prefix}/gated/{command}"))
    stand_in = f"#!/usr/bin/env -S /bin/bash -p {shlex.quote(f'{prefix}/gated/{command}.gate')}\n"
    return ["sh", "-c", _CLOSE, prefix, command, script, stand_in]


@contextmanager
def holding_steps(ctx: Change) -> Iterator[None]:
    """For a restart of munged or slurmd. A job's steps reach all its nodes, and may start from a login host."""
    previous, situation = ctx.contact.record, ctx.situation
    # A move has gates of its own.
    if not (previous.installed and situation.slurm and situation.slurm.jobs) or ctx.options.moves_controller:
        yield
        return
    prefix = previous.prefix
    hosts = [name for name in previous.hosts if name in situation.facts]

    def close(session: Session) -> None:
        session.on_disconnect(_ON_DISCONNECT, opening(prefix))
        for command in COMMANDS:
            session.run(*closing(prefix, command, _RESTART_GATE))  # A build that is damaged has no steps to hold.

    def reopen(session: Session) -> None:
        with suppress(LabslurmError):  # A host that is lost opens its own.
            if session.run(*opening(prefix)).ok:
                session.on_disconnect(_ON_DISCONNECT)

    try:
        ctx.pool.each(hosts, close)
        time.sleep(_SETTLE_SECONDS)
        yield
    except Exception:
        with suppress(LabslurmError):
            ctx.pool.each(hosts, reopen)
        raise
    ctx.pool.each(hosts, reopen)


def close_gates(ctx: Context, record: Record) -> None:
    """They open again if the run dies before `keep_gates`."""

    def close(session: Session) -> None:
        session.on_disconnect(_ON_DISCONNECT, opening(record.prefix))
        for command in COMMANDS:
            session.check_output(*closing(record.prefix, command))

    ctx.pool.each(_nodes(ctx, record), close)
    time.sleep(_SETTLE_SECONDS)


def keep_gates(ctx: Context, record: Record) -> None:
    ctx.pool.each(_nodes(ctx, record), lambda session: session.on_disconnect(_ON_DISCONNECT))


def open_gates(ctx: Context, record: Record) -> None:
    ctx.pool.each(_nodes(ctx, record), lambda session: session.check_output(*opening(record.prefix)))
