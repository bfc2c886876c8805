"""Run scripts that have not run here yet, each under a time limit and with its output in the journal."""

from __future__ import annotations

import base64
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable

from ansible.module_utils.basic import AnsibleModule

FOLDER = Path("/var/lib/labslurm/hooks")
GRACE_SECONDS = 5
TAIL_BYTES = 4096
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SCRIPT = {
    "id": {"required": True},
    "name": {"required": True},
    "base64": {"required": True, "no_log": True},
    "args": {"type": "list", "elements": "str", "default": []},
    "seconds": {"type": "int", "default": 1800},
}
ARGUMENTS = {
    "scripts": {"type": "list", "elements": "dict", "default": [], "options": SCRIPT},
    "kept": {"type": "list", "elements": "str", "required": True},
    "host": {"required": True},
    "environment": {"type": "dict", "default": {}, "no_log": True},
}


def end(process: subprocess.Popen[bytes]) -> None:
    for signum in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signum)
            process.wait(GRACE_SECONDS)


def execute(script: dict[str, Any], host: str, folder: Path, log: Callable[[bytes], object]) -> str | None:
    """Return what went wrong, if anything."""
    program, output = folder / Path(script["name"]).name, folder / ".output"
    program.write_bytes(base64.b64decode(script["base64"]))
    program.chmod(0o700)
    environment = {**os.environ, "PATH": PATH, "LABSLURM_HOST": host, "DEBIAN_FRONTEND": "noninteractive"}
    deadline = time.monotonic() + script["seconds"]
    # A file and not a pipe, which a process that the script leaves behind would hold open.
    with output.open("wb") as sink, output.open("rb") as source:
        try:
            process = subprocess.Popen(
                [program, *script["args"]],
                stdin=subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                env=environment,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            return f"cannot be started ({error.strerror}): check its #! line"
        while process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            log(source.read())
        late = process.poll() is None
        if late:
            end(process)
        log(source.read())
    if late:
        return f"was stopped at its time limit of {script['seconds']} s"
    return f"failed with exit code {process.returncode}" if process.returncode else None


def run(script: dict[str, Any], host: str) -> list[str]:
    """Return the end of its output and the cause, if it failed."""
    tail = bytearray()
    journal = subprocess.Popen(["systemd-cat", "--identifier=labslurm-hook"], stdin=subprocess.PIPE, bufsize=0)

    def send(data: bytes) -> None:
        if journal.stdin:
            with contextlib.suppress(BrokenPipeError):
                journal.stdin.write(data)

    def log(data: bytes) -> None:
        send(data)
        tail[:] = (tail + data)[-TAIL_BYTES:]

    with journal, tempfile.TemporaryDirectory(dir=FOLDER, prefix="running-") as folder:
        send(f"{script['name']} starts\n".encode())
        failure = execute(script, host, Path(folder), log)
        send(f"\n{script['name']} {failure or 'has succeeded'}\n".encode())
    lines = [line for line in tail.decode(errors="replace").splitlines() if line.strip()]
    return [*lines[-9:], f"{script['name']} {failure}; see `journalctl -t labslurm-hook`"] if failure else []


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    os.environ.update(module.params["environment"])
    done = FOLDER / "done"
    due = [script for script in module.params["scripts"] if not (done / script["id"]).exists()]
    stale = [mark for mark in done.glob("*") if mark.name not in module.params["kept"]]
    if not module.check_mode:
        os.umask(0o022)
        FOLDER.mkdir(mode=0o700, parents=True, exist_ok=True)
        done.mkdir(exist_ok=True)
        for cut_off in FOLDER.glob("running-*"):
            shutil.rmtree(cut_off)
        for script in due:
            if failure := run(script, module.params["host"]):
                module.fail_json(msg="\n".join(failure))
            (done / script["id"]).write_text(script["name"] + "\n", "utf-8")
        for mark in stale:
            mark.unlink()
    module.exit_json(changed=bool(due or stale))


if __name__ == "__main__":
    main()
