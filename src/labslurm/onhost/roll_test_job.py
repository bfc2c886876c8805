"""The jobs that a node must pass before a roll gives it back to the users. Written by labslurm."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterator, Mapping
from typing import Any

from . import roll_slurm
from .roll_slurm import Node, SlurmError, slurm

# The name that a run of labslurm uses, which the health check knows. The cluster's lock keeps the two apart.
NAME = "labslurm-verify"
START_SECONDS = 120


def judge(gpu_type: str | None, is_confined: bool, output: str) -> str | None:
    opened, asked = len(re.findall(r"(?m)^open /dev/nvidia\d+$", output)), int(gpu_type is not None)
    job = f"a job with gpu:{gpu_type}:1" if gpu_type else "a job without a GPU"
    if opened < asked or (is_confined and opened > asked):
        return f"{job} could open {opened} cards"
    return f"nvidia-smi in {job} lists no card" if asked and "<uuid>" not in output else None


def tidy_up() -> None:
    for argv in (
        ("scancel", f"--name={NAME}", f"--reservation={NAME}"),
        *(("scontrol", "delete", f"{kind}Name={NAME}") for kind in ("Reservation", "Partition")),
    ):
        for _ in range(20):
            try:
                slurm(*argv)
            except SlurmError as error:
                if "in use" in str(error):  # by a job that is still completing
                    time.sleep(1)
                    continue
            break


@contextlib.contextmanager
def _set_aside(node: Node, partition: str | None, job: Mapping[str, Any]) -> Iterator[None]:
    """No user's job starts there meanwhile."""
    lent = [option.partition("=")[2] for option in job["options"] if option.startswith("--qos=")]
    change = ("sacctmgr", "--immediate", "modify", "user", "where", f"name={job['user']}", "set")
    tidy_up()
    try:
        for qos in lent:
            with contextlib.suppress(SlurmError):  # It fails where there is nothing to change.
                slurm(*change, f"qos+={qos}")
        if partition is None:
            slurm("scontrol", "create", f"PartitionName={NAME}", f"Nodes={node.name}", "Hidden=YES", "PriorityTier=0")
        terms = (f"Nodes={node.name}", f"Users={job['user']}", "StartTime=now", "Duration=30")
        slurm("scontrol", "create", "reservation", f"ReservationName={NAME}", *terms, "Flags=MAINT,IGNORE_JOBS")
        yield
    finally:
        tidy_up()
        for qos in lent:
            with contextlib.suppress(SlurmError):
                slurm(*change, f"qos-={qos}")


def failure(node: Node, partition: str | None, job: Mapping[str, Any]) -> str | None:
    """None means that the node has passed, and is in service."""
    options = (f"--job-name={NAME}", f"--reservation={NAME}", f"--partition={partition or NAME}", *job["options"])
    srun = ("runuser", "-u", job["user"], "--", "srun", *options, f"--nodelist={node.name}")
    with _set_aside(node, partition, job):
        roll_slurm.undrain(node)
        for gpu_type in (None, *node.gpu_types):
            gres = [f"--gres=gpu:{gpu_type}:1"] if gpu_type else []
            try:
                argv = (*srun, f"--immediate={START_SECONDS}", *gres, "/bin/sh", "-c", job["script"])
                cause = judge(gpu_type, job["is_confined"], slurm(*argv, seconds=2 * START_SECONDS))
            except SlurmError as error:
                slurm("scontrol", "ping")  # The node is not to blame for a controller that is down.
                cause = f"a test job failed: {error}"
            if cause:
                roll_slurm.drain(roll_slurm.read_nodes(node.name)[node.name], f"failed: {cause}")
                return cause
    return None
