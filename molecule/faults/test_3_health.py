"""The health check, as Slurm itself runs it."""

import pytest
from lab import wait_until

CHECK = "/usr/local/libexec/labslurm/check-health"


@pytest.mark.parametrize(("fault", "words"), [("mismatch", "version mismatch"), ("lost", "has lost")])
def test_a_broken_driver(lab, clinic, fault, words):
    lab.sandbox("break", "gpu", fault)
    assert words in clinic.await_state("gpu", "drained")
    assert words in clinic.findings(("gpu-unreadable", "gpu"))[0]["cause"]
    lab.sandbox("mend", "gpu")
    clinic.run_a_job()


def test_a_full_disk(clinic):
    clinic.root("cpu", "mount -t tmpfs -o size=2m,mode=755 full /var/spool/slurmd; fallocate -l 2M /var/spool/slurmd/x")
    clinic.await_state("cpu", "drained labslurm: health check: the disk under /var/spool/slurmd is full")
    clinic.findings(("disk-full", "cpu"))
    clinic.root("cpu", "umount /var/spool/slurmd")
    clinic.run_a_job()


@pytest.mark.parametrize(("host", "daemon"), [("control", "slurmctld"), ("cpu", "slurmd")])
def test_a_flooded_log_is_rotated_without_waiting_for_the_night(clinic, host, daemon):
    log = f"/var/log/slurm/{daemon}.log"
    check = f"systemctl is-active {daemon}-log-size.timer; systemctl start {daemon}-log-size"
    clinic.root(host, f"{check}; test ! -e {log}.1")
    clinic.root(host, f"truncate --size=101M {log}; {check}; until [ -e {log} ]; do sleep 0.2; done; rm {log}.1")


def test_a_missing_mount_stays_drained_through_an_install(lab, clinic):
    clinic.root("cpu", "mkdir -p /data; echo /data >/etc/slurm/required-mounts")
    clinic.await_state("cpu", "drained labslurm: health check: /data is not mounted")
    assert "/data is not mounted" in clinic.findings(("node-unhealthy", "cpu"))[0]["cause"]
    assert "/data is not mounted" in lab.labslurm("install")
    assert lab.node("cpu").endswith("/data is not mounted")
    clinic.root("cpu", "mount -t tmpfs data /data")
    clinic.run_a_job()
    clinic.root("cpu", "rm /etc/slurm/required-mounts; umount /data")


def test_a_persons_drain_stays(lab, clinic):
    clinic.root("control", "scontrol update NodeName=gpu State=DRAIN Reason='new fans'")
    lab.sandbox("break", "gpu", "mismatch")
    lab.on("gpu", f"sudo {CHECK}", status=1)
    lab.sandbox("mend", "gpu")
    # The pipe is open for as long as the check's child, which asks Slurm, lives.
    clinic.root("gpu", f"{CHECK} 3>&1 | cat")
    assert lab.node("gpu") == "drained new fans"
    clinic.root("control", "scontrol update NodeName=gpu State=UNDRAIN")


def test_a_persons_drain_outlasts_a_node_that_stops_answering(lab, clinic):
    lab.configure(slurm={"settings": {"HealthCheckInterval": 5, "SlurmdTimeout": 12}})
    lab.labslurm("install", "--yes")
    lab.labslurm("drain", "cpu", "--reason", "Low airflow")
    clinic.root("cpu", "systemctl stop slurmd")
    clinic.await_state("cpu", "Low airflow : Not responding")
    assert "[slurm@" in clinic.root("control", "scontrol show node cpu")
    clinic.configure()
    lab.labslurm("install", "--yes")
    assert lab.node("cpu").startswith("drained Low airflow")
    assert "a person took it out of service: Low airflow" in clinic.findings(("node-drained", "cpu"))[0]["cause"]
    lab.labslurm("resume", "cpu")


def test_a_reconfigure_that_slurmctld_refuses_is_reported_and_survived(lab, clinic):
    conf, main_pid = "/etc/slurm/slurm.conf", "systemctl show --value --property=MainPID slurmctld"
    # With a request to a node in flight, Slurm 24.11 itself can hang or crash at this. So the health checks pause.
    clinic.root("control", f"cp -p {conf} /tmp/kept.conf; sed -i '/^HealthCheckInterval=/s/=.*/=0/' {conf}")
    clinic.root("control", "scontrol reconfigure")
    clinic.run_a_job()
    wait_until(lambda: clinic.root("control", "sdiag | awk '/^Agent (queue size|count)/ {print $NF}'") == "0\n0")
    before = clinic.root("control", f"echo PartitionName=typo Nodes=nowhere >>{conf}; {main_pid}")
    lab.on("control", "sudo scontrol reconfigure", status=1)
    clinic.root("control", f"cp -p /tmp/kept.conf {conf}")
    clinic.run_a_job()
    assert clinic.root("control", main_pid) == before
    clinic.root("control", "scontrol reconfigure")


def test_a_card_that_vanishes_drains_its_node_kills_no_job_and_comes_back(lab, clinic):
    card = lab.hosts()["gpu"]["cards"][1]
    job = lab.start_job("-w gpu --gres=gpu:1")
    lab.sandbox("gpus", "gpu", "rtx3090")
    state = clinic.await_state("gpu", "draining")
    assert f"RTX 3090 at {card['pci_address']} ({card['uuid']}) is gone" in state
    assert card["uuid"] in clinic.findings(("gpu-missing", "gpu"))[0]["evidence"][0]
    assert "gpu: GPU check: the NVIDIA GeForce RTX 3090 at" in lab.labslurm("status")
    # The slot gets a new card of the same model, which gres.conf fits as well.
    lab.sandbox("gpus", "gpu", "rtx3090", "rtx3090")
    clinic.await_state("gpu", "none")
    assert lab.job_state(job) == "RUNNING"
    lab.on("control", f"scancel {job}")
    clinic.findings(("gpu-changed", "gpu"))
