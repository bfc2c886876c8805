#!/usr/bin/python3 -I
"""power on|off|check HOSTLIST: what slurmctld runs to switch nodes. Written by labslurm.

settings.json has `shutdown_seconds`, `commands` (`on`, `off`), and `nodes`: for each that may sleep, its `address`
and the `ipmitool` options of its BMC.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import syslog
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

SETTINGS = Path("/etc/labslurm-power")
FAILURES = Path("/var/lib/labslurm-power")
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
LEAVE = "labslurm-may-power-off"
READY = "labslurm-ready-to-power-off"
COMMAND_SECONDS = 60
TRIES = 3


class Failure(Exception):
    pass


def run(*argv: str, **variables: str) -> str:
    process = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={"PATH": PATH, "LC_ALL": "C", **variables},
        cwd="/",
        start_new_session=True,
    )
    try:
        output = process.communicate(timeout=COMMAND_SECONDS)[0].decode(errors="replace")
    except subprocess.TimeoutExpired:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        raise Failure(f"{argv[0]} has not ended in {COMMAND_SECONDS} s") from None
    if process.returncode:
        raise Failure(f"{argv[0]} exits with {process.returncode}: {' '.join(output.split())[-300:]}")
    return output


class Switch:
    def __init__(self, name: str, settings: dict[str, Any], password: str) -> None:
        if name not in settings["nodes"]:
            raise Failure("it is not one of the nodes that may sleep")
        self.name, self.password, self.node = name, password, settings["nodes"][name]
        self.commands, self.shutdown_seconds = settings["commands"], settings["shutdown_seconds"]

    def check(self) -> None:
        if "ipmitool" in self.node:
            self._ipmi("status")

    def on(self) -> None:
        for tries_left in reversed(range(TRIES)):
            try:
                self._ipmi("on") if "ipmitool" in self.node else self._own("on")
                return
            except Failure:
                if not tries_left:
                    raise
                time.sleep(5)

    def off(self) -> None:
        """No BMC is told to cut the power: at a wrong address, that would end another node's jobs."""
        if "ipmitool" in self.node and self._is_off():
            raise Failure("its BMC says that it is off already, so that may be another server's BMC")
        run("scontrol", "update", f"NodeName={self.name}", f"Extra={LEAVE}")
        if "ipmitool" in self.node:
            self._await_off()
        elif self.commands.get("off") and self._is_ready():
            self._own("off")

    def _is_ready(self) -> bool:
        """The node answers after its last look for users. Without that answer its power stays on."""
        deadline = time.monotonic() + self.shutdown_seconds - 10
        while time.monotonic() < deadline:
            shown = run("scontrol", "show", "node", self.name)
            extra = re.search(r"\sExtra=(\S+)", shown)
            if not re.search(r"\sState=\S*POWERING_DOWN", shown):
                return False
            if not extra or extra[1] != LEAVE:
                return bool(extra and extra[1] == READY)
            time.sleep(0.5)
        run("scontrol", "update", f"NodeName={self.name}", "Extra=")
        raise Failure("it has not said that nobody uses it, so it was left on")

    def _await_off(self) -> None:
        deadline = time.monotonic() + self.shutdown_seconds - 10
        while "POWERING_DOWN" in self._states():
            with contextlib.suppress(Failure):  # Some BMCs fall silent for a moment as the power goes.
                if self._is_off():
                    # A job need not wait out SuspendTimeout. RESUME would also end a drain, though.
                    if self._states() - {"NOT_RESPONDING"} == {"IDLE", "POWERING_DOWN"}:
                        run("scontrol", "update", f"NodeName={self.name}", "State=RESUME")
                    return
            if time.monotonic() > deadline:
                raise Failure("its BMC still says that it is on: it hangs in its shutdown, or that is another's BMC")
            time.sleep(2)

    def _states(self) -> set[str]:
        found = re.search(r"\sState=(\S+)", run("scontrol", "show", "node", self.name))
        return set(found[1].split("+")) if found else set()

    def _is_off(self) -> bool:
        return "is off" in self._ipmi("status")

    def _ipmi(self, action: str) -> str:
        # -E takes the password from the environment, which other users cannot read.
        options = ("-I", "lanplus", "-E", "-L", "OPERATOR", "-N", "2", "-R", "2", *self.node["ipmitool"])
        return run("ipmitool", *options, "chassis", "power", action, IPMI_PASSWORD=self.password)

    def _own(self, action: str) -> str:
        return run("sh", "-c", self.commands[action], NODE=self.name, ADDRESS=self.node["address"])


def main(action: str, host_list: str) -> int:
    # slurmctld starts its programs with no descriptors at all, and a pipe must not become one of the first three.
    while os.open(os.devnull, os.O_RDWR) < 2:
        pass
    syslog.openlog("labslurm-power")
    settings, passwords = (json.loads((SETTINGS / f"{name}.json").read_bytes()) for name in ("settings", "passwords"))

    def switch(name: str) -> str | None:
        try:
            one = Switch(name, settings, passwords.get(name, ""))
            {"on": one.on, "off": one.off, "check": one.check}[action]()
        except (Failure, OSError) as error:
            return str(error)
        return None

    def switch_and_note(name: str) -> str | None:
        failure = switch(name)
        syslog.syslog(syslog.LOG_ERR if failure else syslog.LOG_INFO, f"{name}: power {action}: {failure or 'done'}")
        if failure:
            (FAILURES / name).write_text(f"power {action} failed: {failure}\n", "utf-8")
        else:
            (FAILURES / name).unlink(missing_ok=True)
        return failure

    names = run("scontrol", "show", "hostnames", host_list).split()
    with ThreadPoolExecutor(64) as pool:
        results = dict(zip(names, pool.map(switch if action == "check" else switch_and_note, names)))
    failures = {name: failure for name, failure in results.items() if failure}
    print(json.dumps(failures))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
