"""Running this machine's tools, and taking turns with other sandbox commands."""

import fcntl
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from labslurm.atomic import replacing
from labslurm.errors import LabslurmError
from labslurm.sandbox import paths

PACKAGE_OF_TOOL = {
    "ip": "iproute2",
    "mke2fs": "e2fsprogs",
    "mmdebstrap": "mmdebstrap",
    "nsenter": "util-linux",
    "qemu-system-x86_64": "qemu-system-x86",
    "setpriv": "util-linux",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "systemd-nspawn": "systemd-container",
    "unshare": "util-linux",
}
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def become_ready_to_change() -> None:
    """Insist on root, and keep the caller's umask and PATH from shaping the hosts."""
    if os.geteuid() != 0:
        raise LabslurmError("Changing a sandbox needs root.", "Run the same command with sudo.")
    os.umask(0o022)
    os.environ["PATH"] = SYSTEM_PATH


def require_tools(*tools: str) -> None:
    missing = [tool for tool in tools if not shutil.which(tool)]
    if missing:
        packages = " ".join(sorted({PACKAGE_OF_TOOL[tool] for tool in missing}))
        raise LabslurmError(
            f"The sandbox needs tools that this machine lacks: {', '.join(missing)}.", f"sudo apt install {packages}"
        )


def run(*command: str | Path, check: bool = True) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if check and done.returncode != 0:
        raise LabslurmError(
            f"`{' '.join(map(str, command))}` failed on this machine.",
            "Fix the cause above, then run the same command again.",
            done.stderr.splitlines()[-5:],
        )
    return done.stdout


def last_lines(log: Path, count: int = 8) -> list[str]:
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    return [line for line in lines if line.strip()][-count:]


def logged_failure(cause: str, log: Path, count: int = 8) -> LabslurmError:
    remedy = f"Fix the cause above, then run the same command again. The full log is {log}."
    return LabslurmError(cause, remedy, last_lines(log, count))


def wait_until(condition: Callable[[], bool], seconds: float, pause: float = 0.05) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def write_atomically(path: Path, text: str, mode: int = 0o644) -> None:
    with replacing(path, mode) as file:
        file.write(text.encode())


@contextmanager
def lock(subject: str) -> Iterator[None]:
    """Wait for a turn. The lock dies with its holder, so a crash needs no repair."""
    paths.LOCKS.mkdir(mode=0o700, exist_ok=True)
    with (paths.LOCKS / subject).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
