"""Making the srun and sbatch of running jobs wait while slurmctld is away for longer than they would by themselves.

For that time a script stands in for each in the build. It waits only until slurmctld answers, so one that a run
leaves behind does no harm.
"""

import shlex
import time
from collections.abc import Collection

from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.transport.session import Session

COMMANDS = ("srun", "sbatch")
# For the commands that began before the gates to get their answer.
_SETTLE_SECONDS = 3
_ON_DISCONNECT = "gates"
_GATE = """#!/bin/bash -p
# Written by labslurm while the controller moves. For its first 30 s, an answer may still be the old controller's.
answers() {{ [ -n "$(/usr/bin/find -H "$0" -mmin +0.5)" ] && {prefix}/bin/sinfo &>/dev/null; }}
while [ -n "${{SLURM_JOB_ID-}}" ] && ((SECONDS < 3600)) && ! [ "$0" -ef {real} ] && ! answers; do /bin/sleep 2; done
exec {real} "$@"
"""
_CLOSE = """
cd "$0" && install -d -m 755 gated && { [ "$(head -c 2 "bin/$1")" = '#!' ] || ln -f "bin/$1" "gated/$1"; } &&
printf %s "$2" >gated/gate && chmod 755 gated/gate && mv gated/gate "bin/$1"
"""
_OPEN = """
cd "$0" && for name; do
    [ "$(head -c 2 "bin/$name")" != '#!' ] || { ln -f "gated/$name" gated/new && mv gated/new "bin/$name"; } || exit
done
"""


def _gate(prefix: str, command: str) -> str:
    return _GATE.format(prefix=shlex.quote(prefix), real=shlex.quote(f"{prefix}/gated/{command}"))


def _nodes(ctx: Context, record: Record) -> Collection[str]:
    return record.nodes.keys() & ctx.pool.sessions.keys()


def opening(prefix: str) -> list[str]:
    return ["sh", "-c", _OPEN, prefix, *COMMANDS]


def closing(prefix: str, command: str) -> list[str]:
    return ["sh", "-c", _CLOSE, prefix, command, _gate(prefix, command)]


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
