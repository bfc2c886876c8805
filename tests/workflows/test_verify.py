import pytest


@pytest.mark.parametrize("seconds", [19, 60])
def test_an_ended_job_that_still_holds_a_node_fails_no_test(lab, seconds):
    lab.world.slurm.completing["a"] = lab.world.now + seconds
    assert "passed     a,b: srun from head" in lab.run("verify")


def test_a_node_that_starts_no_job_fails_and_is_waited_for_once(lab):
    start = lab.world.now
    lab.world.slurm.completing["a"] = start + 10**6
    said = lab.run("verify", status=1)
    assert "Requested nodes are busy" in said
    assert lab.world.now - start < said.count("failed     a") * 20 + 2 * 65
