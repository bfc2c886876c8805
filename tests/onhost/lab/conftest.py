import time

import pytest

from labslurm.onhost.lab.jobs import Job
from labslurm.onhost.lab.nodes import Node, Partition
from labslurm.onhost.lab.snapshot import Snapshot


class Maker:
    """Snapshots made up in memory."""

    now = time.mktime((2030, 3, 4, 12, 0, 0, 0, 0, -1))

    def node(self, name, gpus=None, used=None, **more):
        shape = {"states": frozenset({"IDLE"}), "cpus": 16, "memory_mb": 64 * 1024, "partitions": ("main",), **more}
        return Node(name, gpus=gpus or {}, gpus_used=used or {}, **shape)

    def job(self, number, reason="Resources", gres="", cpus=4, memory="8G", **more):
        given = {"id": str(number), "user": "ada", "state": "PENDING", "time_limit": "1:00:00", **more}
        return Job(
            **{"partition_list": "main", "qos": "normal", **given},
            number=str(number),
            reason_text=reason,
            tres=f"cpu={cpus},mem={memory},node=1",
            tres_per_node=f"gres/gpu:{gres}" if gres else "N/A",
        )

    def running(self, number, node, gres, **more):
        times = {"start_time": str(int(self.now - 600)), "end_time": str(int(self.now + 3000))}
        return self.job(number, "None", gres, state="RUNNING", node_list=node, **times, **more)

    def snapshot(self, nodes, jobs=(), reservations=(), partitions=(), **more):
        partitions = {it.name: it for it in partitions or [Partition("main", is_default=True)]}
        return Snapshot(self.now, {it.name: it for it in nodes}, partitions, tuple(reservations), tuple(jobs), **more)


@pytest.fixture(scope="session")
def make():
    return Maker()
