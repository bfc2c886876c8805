#!/usr/bin/python3 -I
"""idle NODE SECONDS self|controller: ask Slurm to power this node off once nobody uses it. Written by labslurm.

Slurm's own SuspendTime knows only of jobs, and cannot be refused once it has struck. So the node decides.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

LAST_USE = Path("/run/labslurm-idle")
REASON = "labslurm: powering off"
LEAVE = "labslurm-may-power-off"
READY = "labslurm-ready-to-power-off"
LEAVE_SECONDS = 90
INHIBITORS = Path("/run/systemd/inhibit")
AS_IF_BOOTED = Path("/run/systemd/system/slurmd.service.d/zz-labslurm-booted.conf")
REGISTER_SECONDS = 15
FIRST_USER = 1000
# systemd's dynamic users, and nobody.
NOT_PEOPLE = (range(61184, 65520), range(65534, 65536))


def run(*argv: str) -> str:
    variables = {**os.environ, "SLURM_TIME_FORMAT": "%s"}
    return subprocess.check_output(argv, env=variables, timeout=60, text=True, errors="replace")


def is_someones(uid: int, parent: int, name: str, cgroups: str) -> bool:
    if re.search(r"/user@\d+\.service/init\.scope$", cgroups, re.MULTILINE):
        return False  # A user's own systemd, which may linger for ever.
    if uid >= FIRST_USER and not any(uid in ids for ids in NOT_PEOPLE):
        return True
    if re.search(r"/sshd?\.service$", cgroups, re.MULTILINE):
        return not (parent == 1 and name == "sshd")  # Without pam_systemd, root's logins stay here.
    return bool(re.search(r"/user\.slice/user-\d+\.slice/session-\d|/user-0\.slice/|/docker[-/]|/libpod-", cgroups))


def someones_process() -> str | None:
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            lines = (folder / "status").read_text(errors="replace").split("\n")
            status = {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}
            uid, cgroups = int(status["Uid"].split()[0]), (folder / "cgroup").read_text(errors="replace")
            if status["State"][0] != "Z" and is_someones(uid, int(status["PPid"]), status["Name"], cgroups):
                return f"process {folder.name} ({status['Name']}) of uid {uid}"
    return None


def serves_files() -> str | None:
    with contextlib.suppress(FileNotFoundError):
        if Path("/var/lib/nfs/etab").read_bytes().strip():
            return "it exports folders over NFS"
    return None


def inhibitor() -> str | None:
    """What `systemd-inhibit` holds. A delay is for the shutdown itself to wait out, and some are held for ever."""
    logind = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
    try:
        held = json.loads(run("busctl", "--json=short", "call", *logind, "ListInhibitors"))["data"][0]
    except (OSError, subprocess.SubprocessError):
        return "logind does not say what inhibits a shutdown" if any(INHIBITORS.glob("*")) else None
    for what, who, why, mode, *_ in held:
        if "shutdown" in what.split(":") and mode.startswith("block"):
            return f"{who} inhibits a shutdown: {why}"
    return None


def gpu_process() -> str | None:
    try:
        report = run("nvidia-smi", "-q", "-x")
    except FileNotFoundError:
        return None
    except subprocess.SubprocessError:
        return "nvidia-smi fails, so a GPU may be in use" if any(Path("/dev").glob("nvidia[0-9]*")) else None
    return "a process computes on a GPU" if re.search(r"<type>[^<]*[CM][^<]*</type>", report) else None


def use(gpus_too: bool) -> str | None:
    # nvidia-smi can be slow, so it goes first: what the others find must be fresh.
    found = (gpu_process() if gpus_too else None) or serves_files() or inhibitor() or someones_process()
    if found:
        LAST_USE.write_text(found + "\n", "utf-8")
    return found


class Node:
    def __init__(self, name: str) -> None:
        self.name, self.shown = name, ""

    def look(self) -> set[str]:
        self.shown = run("scontrol", "show", "node", self.name)
        return set(self.value("State").split("+"))

    def value(self, key: str) -> str:
        found = re.search(rf"\s{key}=(\S*)", self.shown)
        return found[1] if found else ""

    def update(self, *settings: str) -> None:
        run("scontrol", "update", f"NodeName={self.name}", *settings)

    def ask_if_unused(self, seconds: int) -> bool:
        busy = self.value("LastBusyTime")
        last = max(LAST_USE.stat().st_mtime, int(busy) if busy.isdecimal() else time.time())
        if time.time() - last < seconds or use(gpus_too=True):
            return False
        # The drain closes the gap in which a job could arrive. Slurm lifts it as the node goes down.
        if self.look() != {"IDLE"}:
            return False
        self.update("State=DRAIN", f"Reason={REASON}", "Extra=")
        if self.look() != {"IDLE", "DRAIN"}:
            self.update("State=UNDRAIN")
            return False
        print(f"unused for {seconds} s: asking to be powered off")
        self.update("State=POWER_DOWN")
        return True

    def shut_down_when_allowed(self, by_itself: bool) -> None:
        """The controller gives leave once it has seen that it could wake the node again, and waits for the answer."""
        if self.value("Extra") == READY:
            return
        deadline = time.monotonic() + LEAVE_SECONDS
        while self.look() & {"POWER_DOWN", "POWERING_DOWN"} and self.value("Extra") != LEAVE:
            if time.monotonic() > deadline:
                break
            time.sleep(1)
        allowed, states = self.value("Extra") == LEAVE, self.look()
        if "POWERING_DOWN" not in states:
            return
        hindrance = use(gpus_too=True) if allowed else "the controller has not allowed it"
        self.update("Extra=" if hindrance or by_itself else f"Extra={READY}")
        if hindrance:
            print(f"staying on: {hindrance}")
            if states == {"IDLE", "POWERING_DOWN"}:
                self.update("State=RESUME")
                self.register()
        elif by_itself:
            run("systemctl", "poweroff")

    def register(self) -> None:
        """Slurm believes that a node is off until its slurmd starts anew."""
        run("systemctl", "try-restart", "slurmd")

    def report_boot(self) -> None:
        """Slurm waits for a boot later than its request, which never comes to a node that was on already."""
        unit = run("systemctl", "show", "--property=ExecStart,ActiveState,ActiveEnterTimestampMonotonic", "slurmd")
        command, since = re.search(r"argv\[\]=(.*?) ;", unit), re.search(r"Monotonic=(\d+)", unit)
        if not (command and since and "ActiveState=active" in unit):
            return
        if time.monotonic() - int(since[1]) / 1e6 < REGISTER_SECONDS or "POWERING_UP" not in self.look():
            return
        print("it was on before Slurm asked for it: telling Slurm that it has booted")
        AS_IF_BOOTED.parent.mkdir(exist_ok=True)
        AS_IF_BOOTED.write_text(f"[Service]\nExecStart=\nExecStart={command[1]} -b\n", "utf-8")
        run("systemctl", "daemon-reload")
        self.register()
        deadline = time.monotonic() + REGISTER_SECONDS
        while "POWERING_UP" in self.look() and time.monotonic() < deadline:
            time.sleep(0.2)
        self.report_true_uptime()

    def report_true_uptime(self) -> None:
        """With -b, a slurmd that starts itself anew for a reload would seem to have rebooted under its jobs."""
        AS_IF_BOOTED.unlink()
        run("systemctl", "daemon-reload")
        self.register()


def main(name: str, seconds: int, shuts_down: bool) -> None:
    if not LAST_USE.exists():
        LAST_USE.write_text("it has just started\n", "utf-8")
    node = Node(name)
    if AS_IF_BOOTED.exists():
        node.report_true_uptime()  # The last look was cut off.
    states, used = node.look(), use(gpus_too=False)
    going = bool(states & {"POWER_DOWN", "POWERING_DOWN"}) and "IDLE" in states
    if "POWERED_DOWN" in states:
        node.register()
    elif "POWERING_UP" in states:
        node.report_boot()
    elif "DRAIN" in states and not going and f"Reason={REASON} " in node.shown:
        node.update("State=UNDRAIN")  # The last look was cut off.
    elif going or (states == {"IDLE"} and not used and node.ask_if_unused(seconds)):
        node.shut_down_when_allowed(shuts_down)


if __name__ == "__main__":
    try:
        main(sys.argv[1], int(sys.argv[2]), sys.argv[3] == "self")
    except subprocess.SubprocessError as error:
        print(f"staying on: {error}")
