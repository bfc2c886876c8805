from dataclasses import replace

import pytest

from labslurm.checks.queue import check_idle_gpus
from labslurm.facts.slurm import NodeState, SlurmState, parse_jobs
from labslurm.facts.vitals import WaitingJob

NODE = NodeState("a", frozenset({"MIXED"}), cpus=32, memory_mb=64000, gpus={"t4": 2}, partitions=("main",))


@pytest.mark.parametrize(
    ("use", "gres", "reason", "blocked"),
    [
        ({"cpus_used": 32}, "gres/gpu:1", "Resources", True),
        ({"memory_used_mb": 64000}, "gres:gpu:t4:1", "Resources", True),
        ({"cpus_used": 8}, "gres/gpu:1", "Resources", False),
        ({"cpus_used": 32, "gpus_used": {"t4": 2}}, "gres/gpu:1", "Resources", False),
        ({"cpus_used": 32}, "gres/gpu:a100:1", "Resources", False),
        ({"cpus_used": 32}, "N/A", "Resources", False),
        ({"cpus_used": 32}, "gres/gpu:1", "Dependency", False),
    ],
)
def test_gpus_that_jobs_without_any_keep_idle(use, gres, reason, blocked):
    state = SlurmState({"a": replace(NODE, **use)}, parse_jobs(f"7|ada|PENDING|main|||1:00|{gres}|N/A|N/A|N/A|"))
    found = [finding.id for finding in check_idle_gpus(state, [WaitingJob("7", "ada", reason)])]
    assert found == ["gpus-blocked"] * blocked
