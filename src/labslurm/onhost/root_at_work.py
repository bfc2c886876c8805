"""root_at_work SERVER PATH...: for each shared folder, the programs here that work in it as root, as JSON.

They would fail as soon as the server stopped trusting root. A shell that merely sits in the folder is not one of them.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from pathlib import Path


def opened(process: Path) -> list[str]:
    names = []
    for link in (process / "fd").iterdir():
        with contextlib.suppress(OSError):
            names.append(os.readlink(link))
    return names


def works_in(process: Path, server: str, path: str) -> bool:
    status = (process / "status").read_text(errors="replace")
    # slurmstepd opens a job's output as the job's user.
    if not re.search(r"^Uid:\s+\d+\s+0\s", status, re.MULTILINE) or re.match(
        r"Name:\s+slurmstepd$", status, re.MULTILINE
    ):
        return False
    cgroups = (process / "cgroup").read_text(errors="replace")
    if re.search(r"/docker[-/][0-9a-f]|/libpod-[0-9a-f]|/kubepods", cgroups):
        # A container has the folder under a name of its own.
        sources = (line.split()[0] for line in (process / "mounts").read_text(errors="replace").splitlines())
        return any(f"{source}/".startswith(f"{server}:{path}/") for source in sources)
    in_job = "/job_" in cgroups or "slurmstepd.scope" in cgroups
    names = [*opened(process), *([os.readlink(process / "cwd")] if in_job else ())]
    return any(f"{name}/".startswith(f"{path}/") for name in names)


def at_work(processes: Path, server: str, path: str) -> list[str]:
    found = []
    for process in sorted(processes.glob("[0-9]*"), key=lambda folder: int(folder.name)):
        with contextlib.suppress(OSError):
            if works_in(process, server, path):
                found.append(f"{(process / 'comm').read_text(errors='replace').strip()} (pid {process.name})")
    return found


if __name__ == "__main__":
    print(json.dumps({path: at_work(Path("/proc"), sys.argv[1], path) for path in sys.argv[2:]}))
