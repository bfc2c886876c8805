"""Install missing packages. Unlike `apt`, it needs no python3-apt, and never removes one or restarts a service."""

from __future__ import annotations

import fcntl
import glob
import time

from ansible.module_utils.basic import AnsibleModule

LOCK_SECONDS = 180
LOCKS = ("/var/lib/dpkg/lock-frontend", "/var/lib/apt/lists/lock")
ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C.UTF-8"}
APT = ["apt-get", "-qq", f"-oDPkg::Lock::Timeout={LOCK_SECONDS}", "-oDPkg::Use-Pty=0", "-oAcquire::Retries=2"]
INSTALL = ["install", "--yes", "--no-install-recommends", "--no-remove", "-oDPkg::Options::=--force-confold"]


def is_held(lock: str) -> bool:
    with open(lock, "a") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
    return False


def wait_for_locks(module: AnsibleModule) -> None:
    deadline = time.monotonic() + LOCK_SECONDS
    while held := [lock for lock in LOCKS if is_held(lock)]:
        if time.monotonic() > deadline:
            module.fail_json(msg=f"another package manager has held {held[0]} for {LOCK_SECONDS} s")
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
