"""Running commands under a time limit."""

from __future__ import annotations

import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
from typing import Any

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
OUTPUT_LIMIT = 32 * 2**20
running: set[int] = set()


def run(
    argv: list[str],
    timeout: float = 30,
    stdin: str = "",
    user: str | None = None,
    env: dict[str, str] | None = None,
    cwd: str = "/",
) -> dict[str, Any]:
    """Return the exit code (None past the time limit, 127 if there is no such program) and both outputs."""
    environment = {"PATH": PATH, "LC_ALL": "C", "HOME": "/root", **(env or {})}
    identity: dict[str, Any] = {}
    if user is not None:
        account = pwd.getpwnam(user)
        identity = {
            "user": account.pw_uid,
            "group": account.pw_gid,
            "extra_groups": os.getgrouplist(user, account.pw_gid),
        }
        environment.update(HOME=account.pw_dir, USER=user, LOGNAME=user)
    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment,
            cwd=cwd,
            start_new_session=True,
            **identity,
        )
    except OSError as error:
        return {"code": 127, "stdout": "", "stderr": f"{argv[0]}: {error.strerror}"}
    running.add(process.pid)
    code = None
    try:
        stdout, stderr = process.communicate(stdin.encode(), timeout)
        code = process.returncode
    except subprocess.TimeoutExpired as expired:
        # No wait after the kill: a process stuck in a driver or on a mount never ends.
        end_group(process.pid)
        stdout, stderr = expired.stdout or b"", expired.stderr or b""
    finally:
        running.discard(process.pid)
    return {
        "code": code,
        "stdout": stdout[:OUTPUT_LIMIT].decode(errors="replace"),
        "stderr": stderr[:OUTPUT_LIMIT].decode(errors="replace"),
    }


def run_beside(files: dict[str, str], argv: list[str], paths: dict[str, str]) -> dict[str, Any]:
    """Run a command beside throwaway files. `paths` maps environment variables to the names of those files."""
    with tempfile.TemporaryDirectory(prefix="labslurm-", dir="/run") as folder:
        for name, text in files.items():
            with open(os.path.join(folder, name), "w", encoding="utf-8") as file:
                file.write(text)
        result = run(argv, env={variable: os.path.join(folder, name) for variable, name in paths.items()})
    return {**result, "stderr": result["stderr"].replace(folder + "/", "")}


def end_group(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
