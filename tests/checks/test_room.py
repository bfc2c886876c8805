import pytest

from labslurm.checks.test_jobs import with_room
from labslurm.facts.slurm import Job, NodeState, SlurmState


@pytest.mark.parametrize(
    ("value", "partition", "nodes", "free"),
    [
        ("FORCE", "class", ("a",), {"b"}),
        ("force:2", "class", ("a",), {"b"}),
        ("YES:12", "class", ("a", "b"), set()),
        ("FORCE:1", "class", ("a",), {"a", "b"}),
        ("NO", "class", ("a",), {"a", "b"}),
        ("FORCE", "main", ("a",), {"a", "b"}),
        ("FORCE", "class", (), {"a", "b"}),
    ],
)
def test_a_job_of_a_partition_that_oversubscribes_leaves_its_nodes_no_room(made, value, partition, nodes, free):
    partitions = {"main": {"default": True}, "class": {"settings": {"OverSubscribe": value}}}
    cluster = made.cluster([made.member("a"), made.member("b")], partitions=partitions)
    states = {name: NodeState(name, frozenset({"MIXED"}), cpus_used=1) for name in "ab"}
    job = Job("1", "ada", "RUNNING" if nodes else "PENDING", (partition,), nodes, (), "1:00", ())
    assert with_room(cluster, SlurmState(states, (job,))) == free
