"""A remote script: what apt would do to install some packages. It leaves the host's packages and lists as they are."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from typing import Any

LISTS = "/var/lib/apt/lists"


def run(*argv: str) -> dict[str, Any]:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", check=False)
    return {"code": done.returncode, "stdout": done.stdout, "stderr": done.stderr}


def dpkg_is_busy() -> bool:
    with contextlib.suppress(OSError), open("/proc/locks", encoding="ascii") as locks:
        inode = os.stat("/var/lib/dpkg/lock").st_ino
        return any(f":{inode} " in line for line in locks)
    return False


def rehearse(names: list[str], refresh: bool) -> dict[str, Any]:
    """With `refresh`, by today's lists, which are fetched into a throwaway folder."""
    with tempfile.TemporaryDirectory(prefix="labslurm-", dir="/var/tmp") as folder:
        options, update_errors = [], ""
        if refresh:
            os.chmod(folder, 0o755)
            shutil.copytree(LISTS, folder + "/lists", ignore=shutil.ignore_patterns("lock", "partial", "auxfiles"))
            options = [f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}", "-oAcquire::Languages=none"]
            # Its caches would more than double the space that is needed, and are read only once.
            options += ["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]
            update_errors = run("apt-get", "-q", *options, "-opkgCacheFile::Generate=false", "update")["stderr"]
        busy = dpkg_is_busy()
        result = run("apt-get", "-q", *options, "--simulate", "--no-install-recommends", "install", "--", *names)
    return {"result": result, "update_errors": update_errors, "busy": busy or dpkg_is_busy()}


if __name__ == "__main__":
    print(json.dumps(rehearse(**json.loads(sys.argv[1]))))
