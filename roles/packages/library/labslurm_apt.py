"""Install missing packages. Unlike `apt`, it needs no python3-apt, and never removes one or restarts a service."""

from __future__ import annotations

import contextlib
import fcntl
import glob
import struct
import time

from ansible.module_utils.basic import AnsibleModule

LOCK_SECONDS = 180
LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/dpkg/lock", "/var/lib/apt/lists/lock", "/var/cache/apt/archives/lock")
FLOCK = struct.Struct("hhqqi0q")
ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C.UTF-8"}
APT = ["apt-get", "-qq", f"-oDPkg::Lock::Timeout={LOCK_SECONDS}", "-oDPkg::Use-Pty=0", "-oAcquire::Retries=2"]
INSTALL = ["install", "--yes", "--no-install-recommends", "--no-remove", "-oDPkg::Options::=--force-confold"]


def holder(lock: str) -> str | None:
    """The process that holds a lock. Only asking, and not trying it, leaves another's apt undisturbed."""
    try:
        with open(lock, "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
    except FileNotFoundError:
        return None
    kind, *_, pid = FLOCK.unpack(answer)
    if kind == fcntl.F_UNLCK:
        return None
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm") as name:
        return f"{name.read().strip()}, process {pid}"
    return "unknown"


def wait_for_locks(module: AnsibleModule) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while held := [(lock, process) for lock in LOCKS if (process := holder(lock))]:
        if time.monotonic() > deadline:
            lock, process = held[0]
            module.fail_json(msg=f"another package manager ({process}) has held {lock} for {LOCK_SECONDS} s")
        time.sleep(1)


def main() -> None:
    module = AnsibleModule({"names": {"type": "list", "elements": "str", "required": True}}, supports_check_mode=True)
    module.run_command_environ_update = ENVIRONMENT
    listing = module.run_command(["dpkg-query", "--show", "--showformat", "${Package} ${db:Status-Status}\n"])[1]
    missing = [name for name in module.params["names"] if f"\n{name} installed\n" not in f"\n{listing}"]
    if missing and not module.check_mode:
        wait_for_locks(module)
        if glob.glob("/var/lib/dpkg/updates/[0-9]*"):  # dpkg was cut off, and apt refuses until it has finished
            module.run_command(["dpkg", "--configure", "--pending"])
        # One dead third-party repository fails the update, yet need not stop the install.
        update_errors = module.run_command([*APT, "update"])[2]
        code, _, errors = module.run_command([*APT, *INSTALL, "--", *missing])
        if code != 0:
            module.fail_json(msg="\n".join(update_errors.splitlines()[:3] + errors.splitlines()[-5:]))
    module.exit_json(changed=bool(missing), installed=missing)


if __name__ == "__main__":
    main()
