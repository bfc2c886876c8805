"""Turning hosts on and off."""

import os
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from labslurm.errors import LabslurmError
from labslurm.sandbox import access, services, vm
from labslurm.sandbox.state import Host, Sandbox
from labslurm.sandbox.system import logged_failure, run, wait_until

_BOOT_SECONDS = 180
_SHUTDOWN_SECONDS = 120  # Longer than systemd waits for a service that does not stop.
_EMULATION_SLOWDOWN = 4
_SYSTEMD_POWEROFF = signal.SIGRTMIN + 4


def is_on(sandbox: Sandbox, host: Host) -> bool:
    return bool(services.processes(_service(sandbox, host)))


def init_pid(sandbox: Sandbox, host: Host) -> int | None:
    """The host's PID 1, as this machine numbers it."""
    depth = len(_pid_in_each_namespace(os.getpid())) + 1
    for pid in services.processes(_service(sandbox, host)):
        with suppress(OSError):
            pids = _pid_in_each_namespace(pid)
            if len(pids) == depth and pids[-1] == 1:
                return pid
    return None


def live_root(sandbox: Sandbox, host: Host) -> Path | None:
    """The host's files as it sees them, while it runs."""
    pid = init_pid(sandbox, host)
    return Path(f"/proc/{pid}/root") if pid else None


def start(sandbox: Sandbox, hosts: Sequence[Host]) -> None:
    for host in hosts:
        if not is_on(sandbox, host):
            arguments = [sandbox.name, host.name]
            services.start(_service(sandbox, host), "labslurm.sandbox.keeper", arguments, _log(sandbox, host))
    for host in hosts:
        seconds = _BOOT_SECONDS * (_EMULATION_SLOWDOWN if host.vm else 1)
        if not wait_until(partial(_takes_logins, sandbox, host), seconds, pause=2 if host.vm else 0.2):
            journal = f"sudo journalctl -D {sandbox.host_folder(host)}/disk/var/log/journal"
            raise LabslurmError(
                f"{host.name} is on, but its SSH port has not answered in {seconds} seconds.",
                f"Read its console: {_log(sandbox, host)}" if host.vm else f"Read its journal: {journal}",
            )


def stop(sandbox: Sandbox, hosts: Sequence[Host]) -> None:
    """Shut down in good order, and pull the plug on a host that will not."""
    asked: set[int] = set()

    def all_off() -> bool:
        running = [host for host in hosts if is_on(sandbox, host)]
        for host in running:
            if host.vm:
                # Again and again, because a machine that is still booting does not hear it.
                vm.press_power_button(sandbox, host)
            # A host in the middle of a reboot has no systemd to ask yet.
            pid = init_pid(sandbox, host)
            if pid and pid not in asked and Path(f"/proc/{pid}/root/run/systemd/private").exists():
                asked.add(pid)
                with suppress(ProcessLookupError):
                    os.kill(pid, _SYSTEMD_POWEROFF)
        return not running

    emulated = any(host.vm for host in hosts)
    wait_until(all_off, _SHUTDOWN_SECONDS * (2 if emulated else 1), pause=2 if emulated else 0.2)
    for host in hosts:
        services.remove(_service(sandbox, host))


def _takes_logins(sandbox: Sandbox, host: Host) -> bool:
    if not is_on(sandbox, host):
        raise logged_failure(f"{host.name} did not boot.", _log(sandbox, host))
    try:
        with socket.create_connection((sandbox.address(host), 22), timeout=2) as connection:
            greeted = connection.recv(256).startswith(b"SSH-")
    except OSError:
        return False
    # sshd listens a moment before accounts other than root may log in.
    if host.vm:
        return greeted and "up" in run(*access.ssh_command(sandbox, host, ["echo up"]), check=False).split()
    root = live_root(sandbox, host)
    return greeted and root is not None and not (root / "run/nologin").exists()


def _pid_in_each_namespace(pid: int) -> list[int]:
    status = Path(f"/proc/{pid}/status").read_text(errors="replace")
    return [int(word) for word in status.partition("\nNSpid:")[2].partition("\n")[0].split()]


def _service(sandbox: Sandbox, host: Host) -> str:
    return services.label(sandbox.name, "host", host.name)


def _log(sandbox: Sandbox, host: Host) -> Path:
    return sandbox.host_folder(host) / "boot.log"
