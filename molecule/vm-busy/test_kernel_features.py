"""The features that a container cannot have, under a queue that never empties. The tests run in order."""

from types import SimpleNamespace

import pytest
from lab import wait_until

# The node has one core, which the jobs share.
BASE = {
    "accounting": {"enabled": False},
    "slurm": {"settings": {"MinJobAge": 7200}},
    "partitions": {"main": {"default": True, "settings": {"OverSubscribe": "FORCE:4"}}},
}
STEPS = "until [ -e /tmp/finish ]; do srun --overlap true || exit; sleep 15; done"
THREADS = "cat /sys/devices/system/cpu/smt/control"


def states(lab):
    return lab.on("control", "squeue -ah -t all -n load -o %T").split()


@pytest.fixture(scope="module")
def load(lab):
    lab.configure(**BASE)
    lab.labslurm("install")
    long = lab.start_job("-J load --gres=gpu:1 -t 100", STEPS)
    waiting = lab.submit("-J load --mem=100M --gres=gpu:2 -t 1 --nice=100000", "true")
    lab.submit("-J load --mem=100M --array=1-1000%1 -t 10", "srun sleep 15")
    lab.on("control", "sudo scontrol create reservation=class users=admin nodes=node start=now+5hours duration=60")
    return SimpleNamespace(long=long, waiting=waiting)


@pytest.fixture(autouse=True)
def no_job_is_harmed(lab, load):
    yield
    done = states(lab).count("COMPLETED")
    wait_until(lambda: states(lab).count("COMPLETED") > done, 300, pause=5)
    assert set(states(lab)) <= {"PENDING", "RUNNING", "COMPLETING", "COMPLETED"}
    assert "class" in lab.on("control", "scontrol show reservations")


def test_quotas_and_login_limits_go_on_and_off_under_the_long_job(lab, load):
    disk = "/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_EXT"
    lab.as_root(
        "control", f"mkfs.ext4 -q -O quota {disk}; mkdir /data; mount -o usrquota {disk} /data; chmod 1777 /data"
    )
    lab.configure(**BASE, storage={"quotas": {"/data": "5M"}}, login={"memory": "900M"})
    output = lab.labslurm("install", "--yes")
    assert "passed     control: a user cannot write beyond a quota in /data" in output
    assert "passed     control: one user's logins cannot take the whole host" in lab.labslurm("verify")
    lab.configure(**BASE, login={"limits": False})
    assert "no longer storage.quotas" in lab.labslurm("install", "--yes")
    assert lab.job_state(load.long) == "RUNNING"


def test_a_folder_is_shared_under_the_long_job(lab, load):
    lab.configure(**BASE, storage={"shared": "/work"})
    assert "passed     node: root is nobody in /work" in lab.labslurm("install", "--yes")
    assert lab.job_state(load.long) == "RUNNING"


def test_the_folder_and_the_hardware_threads_go_only_after_the_long_job(lab, load):
    lab.configure(**BASE, nodes={"node": {"smt": False}})
    install = lab.spawn("install", "--yes")
    wait_until(lambda: lab.node("node").startswith("draining"), 600, pause=5)
    assert (lab.on("node", THREADS), lab.job_state(load.long)) == ("on", "RUNNING")
    assert "nfs4" in lab.on("node", "findmnt /work")
    lab.on("node", "touch /tmp/finish")
    output = install.communicate()[0]
    assert install.returncode == 0, output
    assert (lab.on("node", THREADS), lab.job_state(load.long)) == ("off", "COMPLETED")
    assert lab.on("node", "findmnt /work", status=1) == ""


def test_the_threads_come_back_and_the_waiting_job_runs(lab, load):
    lab.configure(**BASE)
    lab.labslurm("install", "--yes")
    assert lab.on("node", THREADS) == "on"
    wait_until(lambda: lab.job_state(load.waiting) == "COMPLETED", 300, pause=5)
