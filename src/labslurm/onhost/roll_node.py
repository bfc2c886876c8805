"""A node's part of a roll: at the controller's word, install, reboot and check the cards. Written by labslurm."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from . import apt_upgrades, check_gpus, check_health, roll_slurm
from .apt_upgrades import AptError, Upgrade
from .roll_slurm import SlurmError
from .roll_state import NODE_UNIT, ORDER, PREVIOUS, write

PAUSE_SECONDS = 5
# The controller puts back a word that was lost. One that stays away this long means that the roll is over.
FORGOTTEN_SECONDS = 600
# For a mount or a fabric manager that comes up late.
SETTLING_SECONDS = 300
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def computes_outside_slurm() -> bool:
    """A desktop's X server is no reason to wait, but somebody's training is."""
    try:
        gpus = check_gpus.parse(check_gpus.run(["nvidia-smi", "-q", "-x"], check_gpus.DRIVER_SECONDS)[1])
    except ElementTree.ParseError:
        # After an unplanned update of the driver nvidia-smi fails, while those who had a card still have it.
        return any(_has_cuda(folder) for folder in Path("/proc").glob("[0-9]*/fd"))
    types = (it.text or "" for gpu in gpus for it in gpu.iterfind("processes/process_info/type"))
    return any({"C", "M"} & set(it.strip().split("+")) for it in types)


def _has_cuda(descriptors: Path) -> bool:
    with contextlib.suppress(OSError):
        return any(os.readlink(it) == str(check_gpus.UVM) for it in descriptors.iterdir())
    return False


class Work:
    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.upgrades = [Upgrade(*it) for it in order["upgrades"]]

    def look(self) -> roll_slurm.Node:
        return roll_slurm.read_nodes(self.order["node"])[self.order["node"]]

    def note(self, **facts: object) -> None:
        self.order.update(facts)
        write(ORDER, json.dumps(self.order).encode())

    def say(self, word: str, detail: str = "") -> None:
        if (node := self.look()).word(self.order["roll"])[0] not in ("", "queued"):
            roll_slurm.say(node, self.order["roll"], word, detail)

    def is_free(self) -> bool:
        """Asked before each step that would harm a job, since somebody may have resumed the node."""
        # The controller may take back the turn of a node that "waits", but not of one that is half done.
        word = "stays" if self.order.get("has_begun") else "waits"
        if "DRAIN" not in self.look().flags or check_gpus.has_jobs():
            self.say(word, "for its jobs")
        elif computes_outside_slurm():
            self.say(word, "for GPU processes that run outside Slurm")
        else:
            return True
        return False

    def step(self) -> None:
        if "outcome" not in self.order:
            if "boot" not in self.order:
                self.install()
            elif self.order["boot"] == BOOT_ID.read_text():
                self.reboot()
            else:
                self.check()
        if "outcome" in self.order:
            self.say(*self.order["outcome"])

    def install(self) -> None:
        if not self.is_free():
            return
        self.say("installing")
        pins = apt_upgrades.pinned(self.upgrades)
        try:
            if not self.order.get("has_begun"):
                apt_upgrades.download(pins)
                # The controller may have taken its word back just as we answered.
                time.sleep(2)
                if self.look().word(self.order["roll"])[0] != "installing" or not self.is_free():
                    return
                if pins:
                    write(PREVIOUS, "".join(f"{it.name}={it.old}\n" for it in self.upgrades if it.old).encode())
                self.note(has_begun=True)
            if pins:
                apt_upgrades.install(pins)
        except AptError as error:
            self.note(outcome=["failed" if self.order.get("has_begun") else "unchanged", f"apt failed: {error}"])
        else:
            self.note(boot=BOOT_ID.read_text())
            self.reboot()

    def reboot(self) -> None:
        if self.is_free():
            self.say("rebooting")
            if subprocess.call(["systemctl", "reboot"]) != 0:
                self.note(outcome=["failed", "`systemctl reboot` failed"])
            time.sleep(60)

    def check(self) -> None:
        deadline = time.monotonic() + SETTLING_SECONDS
        while (problem := self.problem()) and time.monotonic() < deadline and "nvidia-smi failed" not in problem:
            time.sleep(PAUSE_SECONDS)
        self.note(outcome=["failed", problem] if problem else ["ready", ""])

    def problem(self) -> str:
        if reason := check_health.find_reason(self.order["node"]):
            return reason.removeprefix("labslurm: ").partition("; run labslurm")[0]
        return "" if subprocess.call(["systemctl", "--quiet", "is-active", "slurmd"]) == 0 else "slurmd does not start"


def main() -> None:
    work, heard = Work(json.loads(Path(ORDER).read_bytes())), time.monotonic()
    while True:
        try:
            word = work.look().word(work.order["roll"])[0]
            if not word and ("outcome" in work.order or time.monotonic() > heard + FORGOTTEN_SECONDS):
                break
            heard = time.monotonic() if word else heard
            if word not in ("", "queued"):
                work.step()
        except SlurmError as error:
            print(error, flush=True)
            heard = time.monotonic()
        time.sleep(PAUSE_SECONDS)
    os.unlink(ORDER)
    subprocess.call(["systemctl", "--quiet", "--no-reload", "disable", NODE_UNIT])
