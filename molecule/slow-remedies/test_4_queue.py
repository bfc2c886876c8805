"""Faults that it takes jobs to plant."""

import time

from lab import wait_until
from remedies import assert_well, finding, follow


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
    follow(lab, finding(lab, "node-job-failure"))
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
    found = finding(lab, "node-stuck")
    assert found["hosts"] == ["cpu"]
    assert "1 stuck" in lab.labslurm("status")
    assert "sleep 900" in follow(lab, found)
    lab.as_root("cpu", "rm /tmp/hang; pkill -fx 'sleep 900'")
    wait_until(lambda: lab.node("cpu").startswith("drained"))
    follow(lab, finding(lab, "node-job-failure"))
    assert_well(lab)


def test_a_whole_node_with_more_cards_than_a_user_may_have(lab):
    job = lab.submit("-w gpu --exclusive --gres=gpu:1 --mem=100M")
    found = finding(lab, "job-never-runs")
    assert ("--exclusive takes all GPUs" in found["cause"], job in found["evidence"][0]) == (True, True)
    follow(lab, found)
    assert_well(lab)


def test_an_array_whose_dependency_has_failed(lab):
    first = lab.submit("--hold")
    lab.submit(f"--dependency=afterok:{first} --array=1-9%2")
    lab.on("control", f"scancel {first}")
    follow(lab, finding(lab, "job-never-runs"))
    assert_well(lab)


def test_a_job_without_gpus_that_holds_the_memory_of_a_gpu_node(lab):
    hog = lab.submit("-w gpu --mem=0")
    wait_until(lambda: lab.job_state(hog) == "RUNNING")
    job = lab.submit("--gres=gpu:rtx3090:1 --mem=100M", "true")
    assert f"\n{hog} admin" in follow(lab, finding(lab, "gpus-blocked"))
    lab.on("control", f"scancel {hog}")
    wait_until(lambda: lab.job_state(job) == "COMPLETED")
    assert_well(lab)


def test_a_node_that_is_off(lab):
    lab.sandbox("stop", "cpu")
    found = finding(lab, "unreachable")
    lab.sandbox("start", "cpu")
    follow(lab, found, "control")
    assert_well(lab)


def test_a_full_node_stays_untested_until_it_has_room(lab):
    job = lab.start_job("-w cpu --exclusive")
    lab.as_root("cpu", "systemctl disable slurmd")
    assert "not tested cpu: runs jobs" in lab.labslurm("install")
    assert "No changes" in lab.labslurm("install")
    found = finding(lab, "node-untested")
    assert found["hosts"] == ["cpu"]
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.node("cpu").startswith("idle"))
    assert "passed     cpu: sbatch" in follow(lab, found)
    assert_well(lab)


def test_a_node_has_no_room_beside_a_job_of_a_partition_that_oversubscribes(lab, configure):
    configure(partitions={"main": {"default": True}, "class": {"settings": {"OverSubscribe": "FORCE:2"}}})
    lab.labslurm("install", "--yes")
    job = lab.start_job("-p class -w cpu")
    assert "Requested nodes are busy" in lab.on("control", "srun -I3 -w cpu --mem=100M true", status=1)
    said = lab.labslurm("verify")
    assert "not tested cpu: runs jobs" in said
    assert "passed     gpu: sbatch" in said
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.node("cpu").startswith("idle"))
    configure()
    lab.labslurm("install", "--yes")
    assert_well(lab)


def test_a_timeout_that_was_left_off_for_a_node_with_a_job(lab):
    job = lab.start_job("-w cpu")
    lab.as_root("control", "echo {} >/var/lib/labslurm/stamps/slurmd_timeout")
    right = lab.inventory.read_text()
    lab.inventory.write_text(right.replace("\ncpu ", "\ncpu ansible_port=2 "))
    found = finding(lab, "slurmd-timeout-off")
    lab.inventory.write_text(right)
    follow(lab, found)
    assert lab.job_state(job) == "RUNNING"
    lab.on("control", f"scancel {job}")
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
    follow(lab, finding(lab, "state-lost"), unless="labslurm restore")
    assert_well(lab)


def test_a_job_for_an_idle_node_passes_5000_that_wait_for_other_cards(lab, configure):
    lab.configure(accounting={"enabled": False})
    lab.labslurm("install", "--yes")
    lab.start_job("-w gpu --gres=gpu:rtx3090:2 -t 600")
    sbatch = "sbatch -Q -D /tmp -o /dev/null --mem=100M -t 30 --gres=gpu:rtx3090:1 --wrap true"
    lab.on("control", f"for n in $(seq 5000); do {sbatch}; done")
    job = lab.submit("--mem=100M -t 30 --gres=gpu:t4:1", "true")
    wait_until(lambda: lab.job_state(job) == "COMPLETED", 60)
    lab.configure(accounting={"enabled": False}, slurm={"settings": {"TaskProlog": "/bin/false"}})
    assert "(the cluster is as it was before)" in lab.labslurm("install", status=1)
    lab.on("control", "scancel --me")
    wait_until(lambda: lab.on("control", "squeue -h") == "")
    configure()
    lab.labslurm("install", "--yes")
    assert_well(lab)
