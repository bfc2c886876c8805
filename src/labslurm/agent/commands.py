"""Running commands under a time limit."""

from __future__ import annotations

import contextlib
import os
import pwd
import selectors
import signal
import subprocess
import tempfile
import time
from typing import Any

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
OUTPUT_LIMIT = 32 * 2**20
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")
running: set[int] = set()


def use_proxy(variables: dict[str, str]) -> None:
    os.environ.update(variables)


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
    if user is None:
        # Never for a user's command, as the address may hold a password.
        environment.update({name: os.environ[name] for name in _PROXY_VARIABLES if name in os.environ})
    else:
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
    stdout, stderr = bytearray(), bytearray()
    code = None
    try:
        code = _converse(process, stdin.encode(), stdout, stderr, time.monotonic() + timeout)
    except OverflowError:
        return {"code": 1, "stdout": "", "stderr": f"{argv[0]}: printed more than {OUTPUT_LIMIT >> 20} MiB"}
    finally:
        if code is None:
            # No wait after the kill: a process stuck in a driver or on a mount never ends.
            end_group(process.pid)
        running.discard(process.pid)
    return {"code": code, "stdout": stdout.decode(errors="replace"), "stderr": stderr.decode(errors="replace")}


def _converse(process: Any, typed: bytes, stdout: bytearray, stderr: bytearray, deadline: float) -> int | None:
    """Like Popen.communicate, which would gather an endless output until the time is up."""
    unsent = memoryview(typed)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.PollSelector() as pipes, process.stdin, process.stdout, process.stderr:
        pipes.register(process.stdin, selectors.EVENT_WRITE)
        pipes.register(process.stdout, selectors.EVENT_READ, stdout)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr)
        while pipes.get_map():
            if time.monotonic() >= deadline:
                return None
            for pipe, _ in pipes.select(deadline - time.monotonic()):
                if pipe.data is None:
                    try:
                        unsent = unsent[os.write(pipe.fd, unsent) :]
                    except BrokenPipeError:
                        unsent = unsent[:0]
                    if not unsent:
                        pipes.unregister(process.stdin)
                        process.stdin.close()
                elif chunk := os.read(pipe.fd, 2**16):
                    pipe.data.extend(chunk)
                    if len(pipe.data) > OUTPUT_LIMIT:
                        raise OverflowError
                else:
                    pipes.unregister(pipe.fileobj)
    with contextlib.suppress(subprocess.TimeoutExpired):
        return int(process.wait(max(0, deadline - time.monotonic())))
    return None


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
