"""The step before sbatch, srun and salloc. It answers with shell code, and one that fails has changed nothing."""

from __future__ import annotations

import os
import pwd
import re
import shlex
import sys
from collections.abc import Iterator

from . import options, route, slurm
from .settings import Settings

_NO_NEW_JOB = ("help", "usage", "version", "clusters", "cluster", "jobid")
_HEAD_BYTES = 2**20
_PATIENCE_SECONDS = 20


def shell_lines(command: str, words: list[str], settings: Settings) -> Iterator[str]:
    values, end = options.parse(command, words)
    rest = words[end + 1 :] if words[end : end + 1] == ["--"] else words[end:]
    is_step = command == "srun" and "SLURM_JOB_ID" in os.environ
    is_heterogeneous = ":" in (rest if command == "srun" else rest[:1])
    if is_step or is_heterogeneous or end > len(words) or any(name in values for name in _NO_NEW_JOB):
        return
    script: str | None = ""
    if command == "sbatch" and "wrap" not in values:
        script = _head_of(rest[0]) if rest else os.fsdecode(sys.stdin.buffer.read())
        if script and not rest:
            # A here-string ends with a line break of its own.
            yield "exec <<<" + shlex.quote(script.removesuffix("\n"))
    if script is None or (in_script := options.directives(script)) is None:
        return
    given = {**in_script, **route.from_environment(command, os.environ), **values}
    account = given.get("account", "").lower() or _default_account()
    for line in route.explanations(given, account, settings):
        print(f"{command}: {line}", file=sys.stderr)
    if more := route.additions(given, account, settings):
        yield shlex.join(["set", "--", *words[:end], *more, *words[end:]])


def _head_of(name: str) -> str | None:
    """sbatch looks for its script here and then in PATH. A pipe can be read only once, so that is left to it."""
    folders = [".", *os.environ.get("PATH", "").split(os.pathsep)]
    path = next(filter(os.path.exists, (os.path.join(folder, name) for folder in folders)), "")
    # On Linux, opening /dev/stdin or /dev/fd/N anew does not move the caller's place in a file.
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return None
    with open(path, "rb") as file:
        return os.fsdecode(file.read(_HEAD_BYTES))


def _default_account() -> str:
    """slurmctld's own word, since this host may see other groups than the controller does."""
    name = pwd.getpwuid(os.getuid()).pw_name
    shown = slurm.run("scontrol", "show", "assoc_mgr", "flags=users", f"users={name}", seconds=_PATIENCE_SECONDS)
    found = re.search(rf"UserName=\S+\({os.getuid()}\) DefAccount=(\S+)", shown)
    return found[1] if found else ""
