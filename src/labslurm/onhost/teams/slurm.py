"""Slurm's commands."""

from __future__ import annotations

import subprocess


class SlurmError(Exception):
    pass


def run(command: str, *arguments: str, seconds: float = 60) -> str:
    argv = [f"/usr/local/bin/{command}", *arguments]
    try:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired):
        raise SlurmError(f"{command} does not answer") from None
    if done.returncode:
        said = (done.stdout + done.stderr).decode(errors="replace").strip()
        raise SlurmError(f"{command}: {' '.join(said.split()[-60:])}")
    return done.stdout.decode(errors="replace")


def show(what: str, fields: str, *where: str) -> list[list[str]]:
    """Rows of the accounting database."""
    listing = run("sacctmgr", "--noheader", "--parsable2", "show", what, f"format={fields}", *where)
    return [line.split("|") for line in listing.splitlines()]
