"""teams sync [USER]        put everyone, or one user, in the accounts of their teams
teams check              fail if that has something to do
teams disband            put everyone back in the account of all
teams route COMMAND ...  print the shell code that completes the options of sbatch, srun or salloc
"""

from __future__ import annotations

import os
import signal
import sys
import time
from contextlib import suppress

from . import members, settings, submission, waiting
from .slurm import SlurmError

_CATCH_UP_SECONDS = 5


def sync(known: settings.Settings) -> None:
    has_changed = members.sync(known.teams)
    # slurmctld hears of a new member a moment later.
    if not waiting.move_jobs(known) and has_changed:
        time.sleep(_CATCH_UP_SECONDS)
        waiting.move_jobs(known)


def route(command: str, words: list[str], known: settings.Settings) -> None:
    # The real command says better what is wrong with Slurm or with this user.
    with suppress(SlurmError, KeyError, OSError):
        for line in submission.shell_lines(command, words, known):
            sys.stdout.buffer.write(os.fsencode(line + "\n"))
            sys.stdout.buffer.flush()


def main(arguments: list[str]) -> str | None:
    """Return what went wrong."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    action, rest, known = "".join(arguments[:1]), arguments[1:], settings.load()
    try:
        if action == "disband":
            members.sync({})
        elif action == "route" and rest:
            if known:
                route(rest[0], rest[1:], known)
        elif action not in ("sync", "check"):
            return __doc__
        elif known is None:
            return f"{settings.PATH} cannot be read; run `labslurm install`"
        elif action == "check":
            return "\n".join(map(" ".join, members.pending_commands(known.teams))) or None
        elif rest:
            members.sync(known.teams, rest[0])
        else:
            sync(known)
    except SlurmError as error:
        return str(error)
    return None
