"""The keys for `lab code`, which are read on the login host, since a node may have another home."""

from __future__ import annotations

import os
import pwd
import subprocess
from contextlib import suppress
from typing import NamedTuple

from .errors import LabError

_FROM_DIRECTORY = "/usr/bin/sss_ssh_authorizedkeys"
_MOST_CHARACTERS = 60_000


class Keys(NamedTuple):
    host_key: str  # private
    authorized: str


def own_folder() -> str:
    folder = os.path.expanduser("~/.labslurm")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
    except OSError as error:
        raise LabError(f"cannot make {folder}: {error.strerror}", "See that your home folder has room.") from None
    return folder


def load() -> Keys:
    return Keys(_host_key(), _authorized())


def _host_key() -> str:
    """One for all of a user's jobs, so that ssh meets the same on every node."""
    path = f"{own_folder()}/code_host_key"
    try:
        if not os.path.exists(path):
            command = ("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab code", "-f", path)
            subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        with open(path, encoding="ascii") as file:
            return file.read()
    except (OSError, ValueError) as error:
        raise LabError(f"cannot make or read {path}: {error}", "Delete it, and see that your home has room.") from None


def _authorized() -> str:
    """Those with which the user may log in here."""
    lines: list[str] = []
    for name in ("authorized_keys", "authorized_keys2"):
        with suppress(OSError), open(os.path.expanduser(f"~/.ssh/{name}"), encoding="utf-8", errors="replace") as file:
            lines += file.read().splitlines()
    with suppress(OSError, subprocess.TimeoutExpired):
        command = (_FROM_DIRECTORY, pwd.getpwuid(os.getuid()).pw_name)
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, check=False)
        lines += answer.stdout.decode(errors="replace").splitlines()
    text = "".join(f"{line}\n" for line in lines if line.strip() and not line.lstrip().startswith("#"))
    if not text:
        raise LabError(
            "you have no SSH key here, and a job takes no password",
            "On your own computer, run `ssh-keygen` and then `ssh-copy-id` to this host.",
        )
    if len(text.encode("unicode_escape")) > _MOST_CHARACTERS:
        raise LabError("your SSH keys are more than 60 kB", "Remove old ones from ~/.ssh/authorized_keys.")
    return text
