import pytest

from labslurm.onhost.lab.cards import cards_of
from labslurm.onhost.lab.cli import show_gpus, show_why
from labslurm.onhost.lab.nodes import Partition, Reservation
from labslurm.onhost.lab.site import Site
from labslurm.onhost.lab.why import why

TWO = {"rtx3090": 2}
ONE_USED = {"gpus": TWO, "used": {"rtx3090": 1}}


@pytest.mark.parametrize(
    ("node", "free", "obstacle"),
    [
        ({}, 1, ""),
        ({"states": frozenset({"IDLE", "POWERED_DOWN", "NOT_RESPONDING"})}, 1, ""),
        ({"states": frozenset({"MIXED", "DRAIN"}), "reason": "fan"}, 0, "drained: fan"),
        ({"states": frozenset({"IDLE", "NOT_RESPONDING"})}, 0, "not responding"),
        ({"cpus_used": 16}, 0, "out of CPUs"),
        ({"memory_used_mb": 64 * 1024 - 100}, 0, "out of memory"),
        ({"partitions": ()}, 0, "in no partition that is open"),
    ],
)
def test_a_card_that_no_job_could_get_is_not_free(make, node, free, obstacle):
    [row] = cards_of(make.snapshot([make.node("a", **ONE_USED, **node)]), Site())
    assert (row.total, row.free, row.obstacle) == (2, free, obstacle)


def test_holders_are_named_as_far_as_slurm_shows_them(make):
    now = make.snapshot([make.node("a", {"t4": 3}, {"t4": 3})], [make.running(7, "a", "1")])
    text = "\n".join(show_gpus.as_text(cards_of(now, Site(gpu_memory_mb={"a": {"t4": 15360}})), now))
    assert "15 GB   0 of 3  ada holds 1 until 12:50 at the latest (job 7)" in text
    assert "other users hold 2" in text


@pytest.mark.parametrize(
    ("node", "job", "explanation", "command"),
    [
        (ONE_USED, {"gres": "2"}, "a has only 1 GPU free", "Gres=gpu:1"),
        ({"gpus": {"a1": 1, "b1": 1}, "used": {"a1": 1}}, {"gres": "a1:1"}, "a has no a1 GPU free", "Gres=gpu:b1:1"),
        ({"memory_used_mb": 58 * 1024}, {}, "a has only 6 GB of memory free", "MinMemoryNode=6144"),
        ({"cpus_used": 14}, {}, "a has only 2 CPUs free", "scancel 9"),
        ({"gpus": TWO, "cpus_kept_per_gpu": 7}, {}, "only 2 CPUs free, beyond those kept for its GPUs", "scancel 9"),
        ({"cpus_used": 1}, {"oversubscribe": "NO"}, "a is not empty", "scancel 9"),
        ({"gpus": TWO, "used": TWO}, {"gres": "1"}, "a has no GPU free", ""),
        ({"states": frozenset({"DRAIN"}), "reason": "fan"}, {"reason": "Priority"}, "a is drained: fan", ""),
    ],
)
def test_a_job_is_told_what_it_lacks_and_the_least_to_give_up(make, node, job, explanation, command):
    job = make.job(9, **job)
    answer = why(make.snapshot([make.node("a", **node)], [job]), job)
    assert explanation in answer.explanation
    assert answer.command.removeprefix("scontrol update JobId=9 ") == command
    assert not answer.never


def test_a_node_that_the_job_excludes_is_not_offered(make):
    job = make.job(9, gres="1", excluded_node_list="b")
    answer = why(make.snapshot([make.node("a", TWO, TWO), make.node("b", TWO)], [job]), job)
    assert answer.explanation.endswith("but a has no GPU free.")
    assert not answer.advice


def test_cards_bring_their_partitions_cpus_and_memory(make):
    job = make.job(9, gres="2", cpus=1, memory="4G")
    partition = Partition("main", cpus_per_gpu=6, memory_per_cpu_mb=4096)
    answer = why(make.snapshot([make.node("a", TWO, cpus_used=8)], [job], partitions=[partition]), job)
    assert answer.explanation.startswith("It needs 2 GPUs, 12 CPUs and 48 GB of memory")


def test_only_jobs_that_want_the_same_nodes_are_ahead_and_a_short_job_may_pass_them(make):
    planned = {"planned_node_list": "a", "start_time": str(int(make.now + 1800))}
    jobs = [
        make.job(1, gres="t4:1"),
        make.job(2, "JobHeldUser", gres="1"),
        make.job(3, gres="rtx3090:2", user="bob", **planned),
        make.job(4, "Priority", gres="rtx3090:1"),
        make.job(5, "Priority", gres="rtx3090:1"),
    ]
    now = make.snapshot([make.node("a", **ONE_USED), make.node("b", {"t4": 1}, {"t4": 1})], jobs)
    answer = why(now, jobs[3])
    assert [job.id for job in answer.ahead] == ["3"]
    assert answer.command == "scontrol update JobId=4 TimeLimit=0:28:00"
    assert "It may start at 12:30, in 30 min." in " ".join(show_why.as_text(why(now, jobs[2]), make.now))


def test_a_job_without_a_limit_is_told_of_the_reservation_in_its_way(make):
    job = make.job(9, "ReqNodeNotAvail, Reserved for maintenance", time_limit="UNLIMITED")
    reservation = Reservation("repair", make.now + 7200, make.now + 9000, ("a",))
    answer = why(make.snapshot([make.node("a")], [job], [reservation]), job)
    assert (answer.reason, answer.command) == ("ReqNodeNotAvail", "scontrol update JobId=9 TimeLimit=1:58:00")
    assert "a is reserved (repair) from 14:00" in answer.explanation


@pytest.mark.parametrize(
    ("job", "never", "words"),
    [
        ({"gres": "h100:1"}, True, "No node that it may use has 1 h100 GPU"),
        ({"reason": "PartitionConfig", "memory": "900G"}, True, "900 GB of memory"),
        ({"node_count": "2", "reason": "PartitionNodeLimit"}, True, "Fewer than 2 nodes"),
        ({"reason": "PartitionTimeLimit"}, True, "more time than its partition allows"),
        ({"reason": "DependencyNeverSatisfied", "dependency": "afterok:4(failed)"}, True, "job 4, which failed"),
        ({"reason": "DependencyNeverSatisfied", "dependency": "afternotok:4(failed)"}, True, "job 4, which succeeded"),
        ({"reason": "Dependency", "dependency": "afterany:4_*(unfulfilled)"}, False, "job 4_*"),
        ({"reason": "QOSMaxGRESPerUser", "gres": "3"}, True, "2 GPUs at once, and it asks for 3"),
        ({"reason": "QOSMaxGRESPerUser", "gres": "2"}, False, "ada holds 1 (job 1)"),
        ({"reason": "QOSMaxWallDurationPerJobLimit"}, True, "one job"),
        ({"reason": "AssocGrpGRES"}, False, "together reached a limit"),
        ({"reason": "launch failed requeued held"}, False, "stays on hold"),
        ({"reason": "BeginTime"}, False, "--begin"),
        ({"reason": "JobArrayTaskLimit"}, False, "array"),
        ({"reason": "FedJobLock"}, False, "Slurm's reason is: FedJobLock."),
    ],
)
def test_each_reason_is_put_in_words_and_a_hopeless_job_is_told_so(make, job, never, words):
    job = make.job(9, **job)
    jobs = [make.running(1, "a", "1"), job]
    answer = why(make.snapshot([make.node("a", **ONE_USED)], jobs, user_limits={"normal": {"gres/gpu": "2"}}), job)
    assert words in answer.explanation
    assert (answer.never, "never start" in answer.explanation) == (never, never)
