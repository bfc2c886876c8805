import pytest

from labslurm.checks import queue
from labslurm.facts.slurm import Job, NodeState, SlurmState, parse_nodes
from labslurm.facts.vitals import StuckJob, WaitingJob, parse_stuck, parse_waiting

HUNG, UP = ("labslurm: GPU check: nvidia-smi failed", "root"), {"main": "up"}
FINE, FAN, PROLOG = ("", ""), ("fan", "root"), ("Prolog error", "slurm")
OUTSIDE = ("labslurm: GPUs in use outside Slurm by ada", "root")


def state(*reasons, jobs=(), **more):
    nodes = [
        NodeState(
            f"n{n}", frozenset(["DRAIN" if why else "IDLE"]), why, by, started="now", partitions=("main",), **more
        )
        for n, (why, by) in enumerate(reasons)
    ]
    return SlurmState({node.name: node for node in nodes}, jobs)


def blamed(slurm, partitions=UP, stuck=()):
    return [(it.id, *it.hosts) for it in queue.check_some_job_can_run(slurm, partitions, stuck, "install")]


@pytest.mark.parametrize(
    ("reasons", "expected"),
    [
        ([HUNG], [("node-unhealthy", "n0")]),
        ([FAN, HUNG], [("node-unhealthy", "n1")]),
        ([PROLOG, PROLOG], [("node-job-failure", "n0"), ("node-job-failure", "n1")]),
        ([HUNG, FINE], []),
        ([FAN], []),
        ([FAN, OUTSIDE], []),
    ],
)
def test_nodes(reasons, expected):
    assert blamed(state(*reasons)) == expected


def test_a_partition_without_nodes_runs_no_job():
    assert blamed(state(FINE), {"main": "down", "empty": "up"}) == [("partition-down",)]


def test_a_node_that_is_stuck_counts_only_if_it_is_the_last():
    stuck = [StuckJob("7", "ada", ("n0",), 100)]
    assert (blamed(state(FINE), stuck=stuck), blamed(state(FINE, FINE), stuck=stuck)) == ([("node-stuck", "n0")], [])


def test_only_a_job_that_ended_long_ago_is_stuck():
    listing = "1000\n7|ada|800|n[0-1]\n8|bo|990|n2\n9|cy|N/A|n3\n"
    assert parse_stuck(listing) == (StuckJob("7", "ada", ("n0", "n1"), 200),)


@pytest.mark.parametrize(("owner", "owned"), [("N/A", False), ("ada(1000)", True)])
def test_a_node_that_one_user_has_taken(owner, owned):
    assert parse_nodes(f"NodeName=a State=MIXED Owner={owner} MCS_label=N/A\n")["a"].owned == owned


@pytest.mark.parametrize(
    ("line", "limit", "words"),
    [
        ("7|ada|NO|Resources", 1, "--exclusive takes all GPUs"),
        ("7|ada|NO|Resources", 2, None),
        ("7|ada|OK|Resources", 1, None),
        ("7|ada|OK|QOSMaxGRESPerUser", 1, "by itself over a limit"),
    ],
)
def test_a_job_over_the_limit_for_one_user(line, limit, words):
    job = Job("7", "ada", "PENDING", ("main",), (), (), "1:00", (), wants_gpus=True)
    causes = [
        it.cause for it in queue.check_waiting(state(FINE, jobs=(job,), gpus={"t4": 2}), parse_waiting(line), limit)
    ]
    assert [words in cause for cause in causes] == ([True] if words else [])


def test_every_held_job_is_named_with_the_command_that_frees_it():
    waiting = [WaitingJob(f"{n}_1", "ada", "launch failed requeued held") for n in range(1, 8)]
    [finding] = queue.check_waiting(state(FINE), waiting)
    assert (len(finding.evidence), "`scontrol release 1,2,3,4,5,6,7`" in finding.remedy) == (7, True)
