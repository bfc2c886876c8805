"""A fault is planted, the commands of doctor's remedy are run as printed, and then a job must run."""

import re
import shlex
import time

import pytest
from lab import wait_until

KEY = "/etc/munge/munge.key"
OTHER_KEY = f"cp -p {KEY} /root/key; echo other >>{KEY}; systemctl restart munge; cp -p /root/key {KEY}"
OTHER_UID = "usermod --uid 977 slurm; systemctl restart slurmd"
EPILOG = "#!/bin/sh\ntest ! -e /tmp/hang || exec sleep 900\n"
PROLOG = "#!/bin/sh\ntest ! -e /tmp/refuse\n"


@pytest.fixture(scope="module", autouse=True)
def cluster(lab):
    for host in ("gpu", "cpu"):
        lab.on(host, "sudo install /dev/stdin /opt/epilog", typed=EPILOG)
        lab.on(host, "sudo install /dev/stdin /opt/prolog", typed=PROLOG)
    settings = {"Epilog": "/opt/epilog", "Prolog": "/opt/prolog"}
    lab.configure(slurm={"settings": settings}, accounting={"max_gpus_per_user": 1})
    lab.labslurm("install")


def finding(lab, id):
    def look():
        return next((it for it in lab.json("doctor", status=None)["findings"] if it["id"] == id), None)

    return wait_until(look, 150)


def follow(lab, found, host="control", only=slice(None)):
    for command in re.findall("`(.+?)`", found["remedy"])[only]:
        if command.startswith("labslurm "):
            lab.labslurm(*shlex.split(command)[1:])
        else:
            lab.as_root(host, command)


def assert_well(lab):
    assert sorted(lab.on("control", "srun -Q -I60 -N2 --mem=100M hostname").split()) == ["cpu", "gpu"]
    assert lab.json("doctor")["findings"] == []


@pytest.mark.parametrize(
    ("id", "host", "plant"),
    [
        ("munge-key", "cpu", OTHER_KEY),
        ("munge-key", "control", OTHER_KEY),
        ("munge-unusable", "cpu", "systemctl kill -s STOP munge"),
        ("slurmd-silent", "gpu", "systemctl kill -s STOP --kill-whom=main slurmd"),
        ("slurmctld-silent", "control", "systemctl kill -s STOP slurmctld"),
        ("id-differs", "cpu", OTHER_UID),
    ],
    ids=lambda value: value if " " not in value else "",
)
def test_a_daemon_that_runs_with_the_right_files(lab, id, host, plant):
    lab.as_root(host, plant)
    follow(lab, finding(lab, id))
    assert_well(lab)


def test_every_partition_is_down(lab):
    lab.as_root("control", "sinfo -ah -o %R | xargs -I% scontrol update PartitionName=% State=DOWN")
    assert "some partition takes jobs" in lab.labslurm("verify", status=1)
    assert "every partition is turned off" in lab.labslurm("install", status=1)
    follow(lab, finding(lab, "partition-down"))
    assert_well(lab)


def test_a_prolog_that_drains_every_node_and_holds_jobs(lab):
    jobs = []
    for host in ("gpu", "cpu"):
        lab.on(host, "touch /tmp/refuse")
        jobs.append(lab.on("control", f"sbatch --parsable -w {host} -D /tmp -o /dev/null --mem=100M --wrap true"))
        wait_until(lambda host=host: lab.node(host).startswith("drained"))
        lab.on(host, "rm /tmp/refuse")
    assert "no job can run" in lab.labslurm("install", status=1)
    follow(lab, finding(lab, "node-job-failure"), only=slice(1, 2))
    follow(lab, finding(lab, "job-never-runs"))
    wait_until(lambda: {lab.job_state(job) for job in jobs} == {"COMPLETED"}, 200)
    assert_well(lab)


def test_a_persons_drain_of_every_node_is_no_failure(lab):
    lab.as_root("control", "scontrol update NodeName=cpu,gpu State=DRAIN Reason=moving")
    assert "No changes" in lab.labslurm("install")
    follow(lab, finding(lab, "node-drained"))
    assert_well(lab)


def test_an_epilog_that_hangs(lab):
    lab.on("cpu", "touch /tmp/hang")
    lab.submit("-w cpu --mem=100M", "true")
    time.sleep(80)
    assert finding(lab, "node-stuck")["hosts"] == ["cpu"]
    assert "1 stuck" in lab.labslurm("status")
    lab.as_root("cpu", "rm /tmp/hang; pkill -fx 'sleep 900'")
    wait_until(lambda: lab.node("cpu").startswith("drained"))
    follow(lab, finding(lab, "node-job-failure"), only=slice(1, 2))
    assert_well(lab)


def test_a_whole_node_with_more_cards_than_a_user_may_have(lab):
    job = lab.submit("-w gpu --exclusive --gres=gpu:1 --mem=100M")
    found = finding(lab, "job-never-runs")
    assert ("--exclusive takes all GPUs" in found["cause"], job in found["evidence"][0]) == (True, True)
    lab.on("control", f"scancel {job}")


def test_a_full_node_stays_untested_until_it_has_room(lab):
    job = lab.start_job("-w cpu --exclusive")
    lab.as_root("cpu", "systemctl disable slurmd")
    assert "not tested cpu: runs jobs" in lab.labslurm("install")
    assert "No changes" in lab.labslurm("install")
    assert finding(lab, "node-untested")["hosts"] == ["cpu"]
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.node("cpu").startswith("idle"))
    assert "passed     cpu: sbatch" in lab.labslurm("install")
    assert_well(lab)


def test_a_spool_folder_that_is_deleted_under_a_job(lab):
    job = lab.start_job("-w gpu --gres=gpu:1", "until test -e /tmp/end; do sleep 1; done")
    lab.as_root("gpu", "rm -r /var/spool/slurmd")
    found = finding(lab, "spool-lost")
    for _ in range(2):
        follow(lab, found)
        assert "its spool folder was deleted" in lab.node("gpu")
    lab.on("gpu", "touch /tmp/end")
    wait_until(lambda: lab.job_state(job) not in ("RUNNING", "COMPLETING"))
    follow(lab, found)
    assert_well(lab)


def test_a_full_state_folder(lab):
    lab.as_root("control", "mount -t tmpfs -o size=1M,uid=slurm none /var/spool/slurmctld")
    output = lab.labslurm("install", status=1)
    lab.as_root("control", "umount /var/spool/slurmctld")
    assert "could not save its queue" in output
    lab.labslurm("install")
    assert_well(lab)


def test_a_state_folder_that_is_deleted(lab):
    lab.as_root("control", "rm -r /var/spool/slurmctld")
    assert "/var/backups/labslurm" in lab.labslurm("install", status=1)
    follow(lab, finding(lab, "state-lost"), only=slice(1, None))
    assert_well(lab)


def test_a_job_for_an_idle_node_passes_5000_that_wait_for_other_cards(lab):
    lab.configure(accounting={"enabled": False})
    lab.labslurm("install", "--yes")
    lab.start_job("-w gpu --gres=gpu:rtx3090:2 -t 600")
    sbatch = "sbatch -Q -D /tmp -o /dev/null --mem=100M -t 30 --gres=gpu:rtx3090:1 --wrap true"
    lab.on("control", f"for n in $(seq 5000); do {sbatch}; done")
    job = lab.submit("--mem=100M -t 30 --gres=gpu:t4:1", "true")
    wait_until(lambda: lab.job_state(job) == "COMPLETED", 60)
    lab.configure(accounting={"enabled": False}, slurm={"settings": {"TaskProlog": "/bin/false"}})
    assert "(the cluster is as it was before)" in lab.labslurm("install", status=1)
