"""slurmctld restarts while steps start as fast as they can."""

from lab import wait_until

HAMMER = "until [ -e /tmp/enough ]; do (timeout 300 srun --overlap true || touch /tmp/failed) & sleep 0.4; done; wait"


def test_no_step_is_cut_off_by_a_restart(lab, load):
    job = load.submit("-w a -t 20", HAMMER)
    lab.on("control", f"sudo scontrol update JobId={job} Priority=1000000")
    wait_until(lambda: lab.job_state(job) == "RUNNING")
    for count in (20001, 20002, 20003):
        assert "stop slurmctld" in load.install(settings={"MaxJobCount": count})
    lab.on("a", "touch /tmp/enough")
    wait_until(lambda: lab.job_state(job) == "COMPLETED", 300)
