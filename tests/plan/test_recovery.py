import gzip
import time

import pytest

from labslurm.agent import node_jobs
from labslurm.checks.recovery import check_away
from labslurm.cluster.backup import Manifest
from labslurm.onhost.backup_names import KEPT, expired, file_name
from labslurm.phases.restore_checks import key_in_use
from labslurm.plan import recovery
from labslurm.plan.recovery import Queued

RUNNING = {1: {"nodes": ["a"]}, 2: {"nodes": ["a", "b"]}, 3: {"nodes": ["b"], "ends": 500}}
MANIFEST = Manifest(time=100, reason="backup", next_job_id=10, running=RUNNING)
CONF = "SlurmctldHost=h(192.0.2.1)\nNodeName=a CPUs=2\nNodeName=b CPUs=2\nPartitionName=p Nodes=a,b State=UP # ours\n"


@pytest.mark.parametrize(
    ("present", "upset", "now", "expected"),
    [
        ({"a": {1: "mia", 2: None}, "b": {3: "bo"}}, [], 200, {1, 2, 3}),
        ({"a": {11: "mia", 5: "mia"}}, [], 200, set()),
        ({"b": {1: "mia"}}, [], 200, set()),
        ({"a": {1: "mia", 2: "mia"}}, ["b"], 200, {1}),
        ({"b": {3: "bo"}}, [], 600, set()),
    ],
    ids=["known", "started since", "requeued elsewhere", "one of its nodes changes", "past its old limit"],
)
def test_survivors(present, upset, now, expected):
    assert recovery.survivors(MANIFEST, present, upset, now) == expected


def test_only_a_job_that_still_works_is_waited_for():
    present = {"a": {1: "mia", 11: "bo", 12: None}, "b": {11: "bo"}}
    assert recovery.in_the_way(present, {1}) == ["job 11 of bo on a"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("", "", False), ("2.1", "2.9", True), ("a CPUs=2", "a CPUs=4", True), ("b CPUs=2", "b CPUs=4", False)],
)
def test_what_upsets_a_nodes_jobs(old, new, expected):
    assert recovery.upsets_jobs({"slurm.conf": CONF}, {"slurm.conf": CONF.replace(old, new)}, "a") == expected


@pytest.mark.parametrize(
    ("job", "ran", "expected"),
    [
        (Queued(5, "5", "PENDING", ()), [], False),
        (Queued(5, "5", "PENDING", ()), [5], True),
        (Queued(5, "5", "PENDING", ()), [11], False),
        (Queued(6, "6_[2-9]", "PENDING", ()), [5], False),
        (Queued(6, "6_[2-9]", "PENDING", ()), [11], True),
        (Queued(1, "1", "RUNNING", ("a",)), [1], False),
        (Queued(2, "2", "RUNNING", ("a", "b")), [], True),
        (Queued(2, "2", "PENDING", ()), [], True),
        (Queued(4, "4", "RUNNING", ("skipped",)), [], False),
    ],
)
def test_which_jobs_would_run_twice(job, ran, expected):
    assert recovery.overtaken([job], MANIFEST, ran, {1}, ["a", "b"]) == [job] * expected


@pytest.mark.parametrize(
    ("more", "first"),
    [("", ["1050"]), ("FirstJobId=7\n", ["1050"]), ("FirstJobId=9000\n", ["9000"]), ("MaxJobId=1100\n", [])],
)
def test_the_closed_conf(more, first):
    lines = recovery.closed_conf(CONF + more, 50).splitlines()
    assert "PartitionName=p Nodes=a,b State=DOWN # ours" in lines
    assert [line.partition("=")[2] for line in lines if line.startswith("FirstJobId")] == first


def test_the_jobs_in_a_nodes_logs(tmp_path):
    (tmp_path / "slurmd.log").write_text(
        "[2021-03-02T10:00:00.123] Launching batch job 7 for UID 1000\n"
        "[2021-03-02T10:00:01.123] Launching batch JobId=8 for UID 1000\n"
        "[2021-03-02T10:00:02.123] launch task StepId=9.0 request from UID:1000\n"
        "[2021-03-02T10:00:03.123] error: not job 99\n"
    )
    rotated = b"[2021-03-01T08:59:59.999] [5.batch] done with job\n[2021-03-01T09:00:00.001] [6.extern] done with job\n"
    (tmp_path / "slurmd.log.2.gz").write_bytes(gzip.compress(rotated))
    since = int(time.mktime((2021, 3, 1, 9, 0, 0, 0, 0, -1)))
    assert node_jobs.logged(str(tmp_path / "slurmd.log"), since) == [6, 7, 8, 9]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [([], b"old"), ([None], b"old"), ([b"new"], b"new"), ([b"old", b"new"], b"new"), ([b"old", b"old", b"x"], b"old")],
)
def test_a_rotated_key_is_not_brought_back(keys, expected):
    assert key_in_use(dict(enumerate(keys)), b"old") == expected


def test_a_node_that_cannot_be_asked_must_be_named():
    assert [finding.hosts for finding in check_away(["a", "b"], ["b"])] == [("a",)]
    assert not list(check_away(["b"], ["b"]))


def test_retention_counts_each_reason_and_touches_nothing_else():
    nightly = [file_name("lab", f"2030010{day}T030000Z", "backup") for day in range(1, 9)]
    others = [
        file_name("lab", "20200101T000000Z", "upgrade to 24.11"),
        "lab-mine.tar",
        "before-restore-20200101T000000Z",
    ]
    assert expired([*others, *nightly], "lab", "backup", nightly[-1]) == nightly[:-KEPT]
    assert nightly[0] not in expired(nightly, "lab", "backup", nightly[0]), "the clock went back"
