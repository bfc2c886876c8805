"""The controller's part of a roll: it takes the nodes through drain, update and test. Written by labslurm.

Each step starts from what Slurm and the roll's file say, so that it can be cut off anywhere.
"""

from __future__ import annotations

import contextlib
import json
import subprocess
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from . import backup_lock, check_gpus, monitoring_client, roll_jobs, roll_slurm, roll_test_job
from .roll_jobs import Job
from .roll_slurm import Node, SlurmError
from .roll_state import (
    CANCELLED,
    CONTROLLER_UNIT,
    DONE,
    FAILED,
    LEFT,
    LOCK_HOLDER,
    PAUSED,
    PREVIOUS,
    QUEUED,
    RUNNING,
    STATE,
    UPDATING,
    WAITING,
    WISH,
    Roll,
    parse_roll,
    write,
)

PAUSE_SECONDS = 5
RESERVING_SECONDS = 600
# How long a node may stay at each word. One that waits for somebody's work may do so for ever.
LIMITS = {"go": 1800, "installing": 7200, "rebooting": 2700, "ready": 600}
_LATE = {
    "go": "it has not begun",
    "installing": "apt has not ended",
    "rebooting": "it has not come back from its reboot",
    "ready": "its slurmd has not reached the controller",
}


class Roller:
    def __init__(self, roll: Roll) -> None:
        self.roll = roll
        # Steps, not the clock: the time while the controller or slurmctld was away is not a node's fault.
        self._steps: Counter[tuple[str, str]] = Counter()
        self._reserved: dict[str, float] = {}

    def step(self, wish: str) -> None:
        roll, nodes, jobs = self.roll, roll_slurm.read_nodes(), roll_jobs.read_jobs()
        if roll.state in (RUNNING, PAUSED):
            roll.state = wish
        for name in roll.at(QUEUED, WAITING, UPDATING):
            if name not in nodes:
                self.move(name, LEFT, "it is no longer in the cluster")
        for name in roll.at(UPDATING):
            self.follow(nodes[name])
        if roll.state == RUNNING:
            self.advance(nodes, jobs)
        else:
            self.let_go(nodes)
        for name in nodes.keys() & roll.at(DONE, FAILED, LEFT):
            roll_slurm.say(nodes[name], roll.id, "")
        if not roll.at(QUEUED, WAITING, UPDATING):
            roll.state, roll.is_over = DONE if roll.state in (RUNNING, PAUSED) else roll.state, True

    def move(self, name: str, stage: str, detail: str = "") -> None:
        member = self.roll.members[name]
        if (member.stage, member.detail) != (stage, detail):
            member.stage, member.detail = stage, detail
            print(f"{name}: {member}", flush=True)
            write(STATE, self.roll.encode())

    def advance(self, nodes: dict[str, Node], jobs: list[Job]) -> None:
        roll, held = self.roll, {name for name, node in nodes.items() if node.is_held}
        own: dict[str, list[Job]] = {name: [] for name in roll.members}
        for job in jobs:
            for name in job.hosts & own.keys():
                own[name].append(job)
        free_at = {}
        for name in roll.at(QUEUED):
            roll_slurm.say(nodes[name], roll.id, "queued")
            is_reserved = "RESERVED" in nodes[name].flags
            self.move(name, QUEUED, "until its reservation ends" if is_reserved else "")
            if not is_reserved:
                free_at[name] = max((job.ends for job in own[name]), default=0)
        for name in roll.next_nodes(held, free_at):
            roll.members[name].jobs = [job.id for job in own[name]]
            self.move(name, WAITING)
        for name in roll.at(WAITING):
            self.empty(nodes[name], own[name], held)

    def empty(self, node: Node, jobs: list[Job], held: set[str]) -> None:
        roll, name = self.roll, node.name
        roll_slurm.say(node, roll.id, "queued")
        first = [job for job in jobs if job.id in roll.members[name].jobs]
        if first and not node.is_out:
            if time.monotonic() >= self._reserved.get(name, 0):
                roll_jobs.reserve(name, first, time.time())
                self._reserved[name] = time.monotonic() + RESERVING_SECONDS
        elif not (jobs and node.flags & {"POWERED_DOWN", "POWERING_UP"}):  # A drain would end the job that wakes it.
            if not node.is_ours:  # An earlier roll's failure stays in sight.
                roll_slurm.drain(node, "waiting for its jobs to end")
            self.unreserve(name)
        if jobs:
            self.move(name, WAITING, f"for job {', '.join(job.id for job in jobs[:5])}{' and more' * (len(jobs) > 5)}")
        # Drained before these jobs were listed, so that none can have started since.
        elif "DRAIN" in node.flags and roll.may_update(name, held):
            self.move(name, UPDATING)
        else:
            self.move(name, WAITING, "for its turn")

    def unreserve(self, name: str) -> None:
        roll_jobs.unreserve(name)
        self._reserved.pop(name, None)

    def let_go(self, nodes: dict[str, Node]) -> None:
        """A node that has begun is finished, and the others go back to work."""
        for name in self.roll.at(WAITING):
            self.unreserve(name)
            if nodes[name].reason.startswith(f"{roll_slurm.REASON}waiting"):
                roll_slurm.undrain(nodes[name])
            self.move(name, QUEUED)
        for name in self.roll.at(QUEUED):
            if self.roll.state == PAUSED:
                roll_slurm.say(nodes[name], self.roll.id, "queued")
            else:
                self.move(name, LEFT, "it was not touched")

    def follow(self, node: Node) -> None:
        roll, name = self.roll, node.name
        word, detail = node.word(roll.id)
        if word in ("", "queued"):
            roll_slurm.say(node, roll.id, word := "go")
        if "POWERED_DOWN" in node.flags and word == "go":
            with contextlib.suppress(SlurmError):
                roll_slurm.update(name, "State=POWER_UP")
        if node.reason.startswith((check_gpus.REASON, check_gpus.HEALTH_REASON)):
            node = replace(node, flags=node.flags - {"DRAIN"}, reason=roll_slurm.REASON)  # We run that check again.
        roll_slurm.drain(node, "being updated" if roll.command == "update" else "being rebooted")
        self._steps[name, word] += 1
        if not node.is_held:
            node = replace(node, flags=node.flags | {"DRAIN"}, reason=roll_slurm.REASON)
        if word == "unchanged":
            roll_slurm.undrain(node)
            self.fail(name, f"{detail}. Nothing was changed there", "Fix that, then run `labslurm update` again.")
        elif word == "failed":
            self.fail_and_hold(node, detail)
        elif word == "ready" and ("DOWN" in node.flags or "NOT_RESPONDING" not in node.flags):
            self.test(node)
        elif word in LIMITS and self._steps[name, word] * PAUSE_SECONDS > LIMITS[word]:
            self.fail_and_hold(node, f"{_LATE[word]} in {LIMITS[word] // 60} minutes")
        elif word == "waits" and roll.state != RUNNING:
            roll_slurm.say(node, roll.id, "queued")
            roll_slurm.drain(node, "waiting for its jobs to end")
            self.move(name, WAITING)
        else:
            self.move(name, UPDATING, f"{word} {detail}".strip() if word != "go" else "")

    def test(self, node: Node) -> None:
        name, member = node.name, self.roll.members[node.name]
        host = json.loads(Path(self.roll.record).read_bytes())["hosts"].get(name, {})
        if node.is_held:
            self.move(name, DONE, f"it stays drained and untested: {node.reason}")
        elif host.get("behind"):
            roll_slurm.update(name, "State=DRAIN", "Reason=labslurm: behind")
            self.move(name, DONE, "it missed a change meanwhile, and stays drained until `labslurm install`")
        elif cause := roll_test_job.failure(node, member.partition, self.roll.test_job):
            self.fail_and_hold(roll_slurm.read_nodes(name)[name], cause)
        else:
            member.is_tested = True
            self.move(name, DONE, "it passed its test jobs")

    def fail_and_hold(self, node: Node, cause: str) -> None:
        roll_slurm.drain(node, f"failed: {cause}")
        back = f"`xargs -a {PREVIOUS} apt-get install --yes --allow-downgrades` there brings the old packages back"
        fix = f"Fix that; {back}. Then" if self.roll.command == "update" else "Fix that, then"
        self.fail(node.name, cause, f"{fix} run `labslurm reboot {node.name}`, which tests it and gives it back.")

    def fail(self, name: str, cause: str, remedy: str) -> None:
        self.roll.state, self.roll.members[name].remedy = FAILED, remedy
        self.move(name, FAILED, cause)


def notify(roll: Roll) -> None:
    failed = [(name, roll.members[name]) for name in roll.at(FAILED)]
    news = [(name, f"the {roll.command} has failed: {it.detail}", it.remedy) for name, it in failed]
    name = "UpdateFailed" if failed else "UpdateEnded"
    alerts = [
        {
            "status": "firing",
            "labels": {"alertname": name, "host": host},
            "annotations": {"summary": what, "remedy": do},
        }
        for host, what, do in news or [(roll.controller, roll.summary, "`labslurm status` shows each node.")]
    ]
    print(roll.summary, flush=True)
    monitoring_client.announce({"alerts": alerts, "commonAnnotations": {"title": roll.summary}})


def main() -> None:
    roller = Roller(parse_roll(Path(STATE).read_bytes()))
    while not roller.roll.is_over:
        try:
            with backup_lock.held(roller.roll.lock, 0, LOCK_HOLDER):
                before, wish = roller.roll.encode(), Path(WISH).read_text().strip()
                roller.step(wish if wish in (PAUSED, CANCELLED) else RUNNING)
                if roller.roll.encode() != before:
                    write(STATE, roller.roll.encode())
        except backup_lock.Busy:
            pass
        except SlurmError as error:
            print(error, flush=True)
        time.sleep(0 if roller.roll.is_over else PAUSE_SECONDS)
    notify(roller.roll)
    subprocess.call(["systemctl", "--quiet", "--no-reload", "disable", CONTROLLER_UNIT])
