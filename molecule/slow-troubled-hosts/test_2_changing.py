"""Troubles that meet a change, under a running job. Once each is fixed, the same command finishes the change."""

import itertools

import pytest
from following import Followed

COUNTS = itertools.count(20000)


@pytest.fixture(scope="module")
def job(lab):
    job = lab.start_job("--gres=gpu:1")
    yield job
    lab.on("control", f"scancel {job}")


@pytest.fixture(autouse=True)
def settings(lab, job):
    """A change that restarts every daemon."""
    count = next(COUNTS)
    lab.configure(slurm={"settings": {"MaxJobCount": count}})
    yield {"MaxJobCount": count}
    lab.labslurm("install", "--yes")
    assert lab.on("control", "scontrol show config | grep ^MaxJobCount").endswith(f"= {count}")
    assert (lab.job_state(job), lab.node("gpu")) in (("RUNNING", "mixed none"), ("RUNNING", "allocated none"))


def error_in(output):
    error = output.partition("Error: ")[2]
    print(error)
    assert 0 < len(error.splitlines()) < 25, output
    return error


def refused(lab):
    return error_in(lab.labslurm("install", "--yes", status=1))


def paused_midway(lab):
    """Slurm's files alone are written too quickly to be caught at, so a role gets work too."""
    lab.on("gpu", "sudo rm /etc/logrotate.d/slurmd")
    run = Followed(lab, "install", "--yes")
    assert run.pause_in("Configuring hosts"), run.output
    return run


def fails_midway(lab, trouble):
    run = paused_midway(lab)
    with trouble:
        assert run.wait() == 1, run.output
    return error_in(run.output[run.output.rindex("\nError: ") :])


def test_disks_that_are_full_beforehand(lab, troubles):
    with troubles.full("control"), troubles.full("gpu"):
        assert "control,gpu: too little disk: /var/spool has 0 MB free and needs 50 (nothing was" in refused(lab)


@pytest.mark.parametrize("host", ["gpu", "control"])
def test_a_disk_that_fills_up(lab, troubles, host):
    assert f"{host}: the disk is full at /etc/slurm" in fails_midway(lab, troubles.full(host))


def test_a_queue_that_cannot_be_saved_is_not_lost_to_a_restart(lab, troubles):
    before = lab.daemon_starts("control")
    error = fails_midway(lab, troubles.full("control", ["spool"]))
    assert "could not save its queue: /var/spool/slurmctld has 0 MB free and needs 10 (slurmctld was left" in error
    assert lab.daemon_starts("control") == before


def test_a_hung_nvidia_smi(lab, troubles):
    with troubles.hung_driver("gpu"):
        assert "gpu: nvidia-smi did not answer in time" in refused(lab)


def test_nvidia_smi_hangs_midway(lab, troubles):
    error = fails_midway(lab, troubles.hung_driver("gpu"))
    assert "gpu: it failed its GPU check: nvidia-smi failed: no answer in 45 s" in error
    assert "no job can run" in error


def test_a_hung_mount_that_is_none_of_ours(lab, troubles):
    with troubles.hung_mount("control", "/data"), troubles.hung_mount("gpu", "/data"):
        assert "passed     gpu: sbatch" in lab.labslurm("install", "--yes")


def test_a_hung_mount_that_slurm_is_on(lab, troubles):
    with troubles.hung_mount("gpu", "/opt"):
        assert "/opt has not answered in 15 s, so its mount or disk is hung" in refused(lab)


def test_a_home_that_hangs_midway_holds_up_no_role(lab, troubles):
    run = paused_midway(lab)
    with troubles.hung_mount("gpu", "/root"):
        assert run.wait() == 0, run.output


def test_an_apt_lock_that_is_never_let_go(lab, troubles, settings):
    lab.configure(slurm={"settings": settings}, software={"packages": ["tree"]})
    with troubles.held_lock("gpu", "/var/cache/apt/archives/lock"):
        error = refused(lab)
    assert "another package manager (python3, process " in error
    assert "has held /var/cache/apt/archives/lock for 180 s" in error
