"""slurmctld restarts while steps start as fast as they can."""

from lab import wait_until

HAMMER = "until [ -e /tmp/enough ]; do (timeout 300 srun --overlap true || touch /tmp/failed) & sleep 0.4; done; wait"


def test_no_step_is_cut_off_by_a_restart(lab, load):
    job = load.submit("-w a -t 20", HAMMER)
    lab.on("control", f"sudo scontrol update JobId={job} Priority=1000000")
    wait_until(lambda: lab.job_state(job) == "RUNNING")
    for count in (20001, 20002):
        assert "stop slurmctld" in load.install(settings={"MaxJobCount": count})
    lab.on("a", "touch /tmp/enough")
    wait_until(lambda: lab.job_state(job) == "COMPLETED", 300)


def test_no_step_fails_for_a_slurmd_that_is_slow_to_start(lab, load):
    """The long job's steps would give up after ten seconds without that slurmd, or without slurmctld."""
    folder = "/run/systemd/system/slurmd.service.d"
    lab.labslurm("drain", "a")
    wait_until(lambda: lab.on("control", "squeue -h -w a -o %i") == load.long)
    slow = f"mkdir -p {folder}; printf '[Service]\\nExecStartPre=sleep 18\\n' >{folder}/slow.conf"
    lab.as_root("a", f"{slow}; systemctl daemon-reload")
    assert "stop slurmctld" in load.install(settings={"MaxJobCount": 20004})
    lab.as_root("a", f"rm {folder}/slow.conf; systemctl daemon-reload")
    lab.labslurm("resume", "a")
