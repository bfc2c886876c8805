"""What the commands that start a job share."""

from __future__ import annotations

import os
import re
import signal
import socket
import time
from argparse import Namespace
from collections.abc import Mapping, Sequence
from typing import NoReturn

from .. import slurm, snapshot, submit
from ..errors import SlurmError, UsageError
from ..jobs import Job
from ..request import Request, slurm_options
from ..site import Site
from ..snapshot import Snapshot
from ..why import Why
from . import show_why, terminal

INTERACTIVE_SECONDS = 8 * 3600


def request_of(options: Namespace) -> Request:
    return Request(**{name: getattr(options, name) for name in Request._fields})


def resources(options: Namespace, site: Site, default_seconds: int = 0) -> tuple[list[str], Snapshot]:
    now = snapshot.take_here(with_waiting=False).seen_by(terminal.user_name())
    return slurm_options(request_of(options), now, site, default_seconds), now


def current_folder() -> str:
    try:
        return os.getcwd()
    except OSError:
        raise UsageError("the current folder is gone", "Change to one that exists.") from None


def warn_if_not_shared(folder: str, now: Snapshot, site: Site) -> None:
    if set(now.nodes) != {socket.gethostname().partition(".")[0]} and not submit.is_shared(folder, site):
        terminal.note(
            f"Note: {folder} does not seem to be shared with the nodes, where a job sees the node's own files."
        )


def sbatch(command: Sequence[str]) -> str:
    try:
        return submit.sbatch(command)
    except SlurmError as error:
        terminal.note(f"$ {terminal.command_line(command)}")
        error.next_step = error.next_step or "Ask for less, or for something else. `lab gpus` shows what there is."
        raise


def wait_until_running(name: str) -> Job | None:
    def tell(answer: Why) -> None:
        terminal.note(*show_why.as_text(answer, time.time()))

    return submit.wait_until_running(name, tell)


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        raise slurm.missing(command[0], error) from None


def way_here(via: str) -> list[str]:
    """The arguments with which ssh reaches this host from the user's computer."""
    if via:
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.@:-]*", via):
            raise UsageError(
                f"--via {via} is not a host's name", "Give what you type after ssh, as in --via ada@login."
            )
        return [via]
    address, port = [*os.environ.get("SSH_CONNECTION", "").split()[2:], "", ""][:2]
    is_usable = address and "%" not in address and not address.startswith(("127.", "::1"))
    target = f"{terminal.user_name()}@{address if is_usable else socket.getfqdn()}"
    return [*(["-p", port] if is_usable and port != "22" else []), target]
