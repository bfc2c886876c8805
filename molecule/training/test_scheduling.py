"""Where jobs go and what they get on a new cluster of large and unlike machines. The tests run in order."""

import pytest
from big_machines import big_cluster
from lab import wait_until
from scheduling import MACHINES, ONE_A100, check_placement, check_shares, check_whole_nodes


@pytest.fixture(scope="module")
def big(lab, tmp_path_factory):
    with big_cluster(lab, tmp_path_factory.mktemp("machines"), MACHINES) as cluster:
        yield cluster


def test_small_nodes_fill_first(big):
    check_placement(big)


def test_a_job_gets_its_cards_share_on_its_socket(big):
    check_shares(big)


def test_a_job_can_have_a_whole_node(big):
    check_whole_nodes(big)


def test_jobs_without_gpus_leave_room_for_every_card(big):
    assert big.submit("-w large -c 128") is None
    assert [len(big.run("-w large -c 16").cpus) for _ in range(2)] == [16, 16]
    one_more = big.submit("-w large -c 16")
    shares = [big.run(ONE_A100) for _ in range(4)]
    assert [len(given.cpus) for given in shares] == [24] * 4
    assert big.on(f"squeue -h -j {one_more} -o %T") == "PENDING"
    big.clear()


def test_affinity_and_reserve_come_under_a_running_job(big):
    big.start(scheduling={"gpu_affinity": False, "reserve_for_gpus": False})
    running = big.submit(f"{ONE_A100} -c 8")
    first = big.given(running)
    big.start()
    others = [big.run(f"{ONE_A100} -c 8") for _ in range(3)]
    assert big.on(f"squeue -h -j {running} -o %T") == "RUNNING"
    assert sorted(card for given in (first, *others) for card in given.cards) == [0, 1, 2, 3]
    big.clear()


def test_jobs_outlive_their_share_partition(big):
    running = big.submit(ONE_A100)
    big.given(running)
    waiting = big.submit("--gres=gpu:a100_80gb:4")
    big.start(retired=["cpu", "rtx2080ti", "rtx3090", "a100_80gb"], scheduling={"share_partitions": False})
    assert big.on(f"squeue -h -j {running} -o %T") == "RUNNING"
    big.on(f"scancel {running}")
    wait_until(lambda: big.on(f"squeue -h -j {waiting} -o '%T %P'") == "RUNNING main")
    big.clear()


def test_on_like_nodes_jobs_without_gpus_leave_memory_for_every_card(big):
    big.start(partitions={"main": {"nodes": "large", "default": True}})
    assert big.submit("--mem=400G") is None
    assert big.run("--mem=100G").memory_mb == 100 * 1024
    one_more = big.submit("--mem=100G")
    assert [len(big.run(ONE_A100).cards) for _ in range(4)] == [1] * 4
    assert big.on(f"squeue -h -j {one_more} -o %T") == "PENDING"
    big.clear()
    assert len(big.run("--gres=gpu:4 --exclusive --mem=0").cpus) == 128
    big.clear()
    assert big.run("--gres=gpu:1 --mem-per-gpu=400G").memory_mb == 400 * 1024
