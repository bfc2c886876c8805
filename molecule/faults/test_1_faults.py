"""Faults planted one at a time. Doctor must give exactly one finding for each, on the right host."""

import pytest
from planted import CONF, FAULTS, RESTART


def test_a_healthy_cluster_has_no_finding_and_doctor_leaves_no_trace(lab, clinic):
    def errors():
        return [clinic.root(host, "grep -c error /var/log/slurm/*.log || true") for host in ("control", "gpu")]

    # slurmctld's first save, some seconds after its start, logs that there was no state before.
    clinic.root("control", "until [ -e /var/spool/slurmctld/job_state ]; do sleep 0.2; done")
    before = errors()
    assert lab.labslurm("doctor").endswith("Nothing is wrong.")
    assert errors() == before
    assert "No changes" in lab.labslurm("install")


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.id)
def test_fault(lab, clinic, fault):
    clinic.root(fault.host, fault.plant)
    try:
        [finding] = clinic.findings((fault.id, fault.host))
    finally:
        clinic.root(fault.host, fault.undo)
    assert fault.words in " ".join([finding["cause"], *finding["evidence"]])
    assert finding["remedy"].startswith("Run `labslurm install`.") == bool(fault.round)


@pytest.mark.parametrize("round", [1, 2])
def test_install_mends_what_is_ours(lab, clinic, round):
    """An install takes long, so each fixes several faults, none of which needs just what another needs."""
    for fault in FAULTS:
        if fault.round == round:
            clinic.root(fault.host, fault.plant)
    lab.labslurm("install", "--yes")
    clinic.run_a_job()
    clinic.findings()


def test_a_user_with_another_uid(clinic):
    for host, uid in (("control", 2001), ("gpu", 2001), ("cpu", 2002)):
        clinic.root(host, f"useradd --uid {uid} ada")
    assert "labslurm user align" in clinic.findings(("uid-differs", "cpu"))[0]["remedy"]
    assert "ada on cpu: uid 2002 -> 2001" in clinic.lab.labslurm("user", "align", "--yes")


def test_a_gpu_process_outside_slurm(lab, clinic):
    pid = clinic.root(
        "gpu", "systemd-run -q --unit=train --uid=admin sleep 900; systemctl show --value -p MainPID train"
    )
    lab.sandbox("gpu-process", "gpu", pid)
    assert "by admin" in clinic.findings(("gpu-outside-slurm", "gpu"))[0]["cause"]
    clinic.root("gpu", "systemctl stop train")


def test_a_job_that_can_never_run(lab, clinic):
    first = lab.submit("--hold")
    job = lab.submit(f"--dependency=afterok:{first}")
    lab.on("control", f"scancel {first}")
    assert f"job {job} of admin" in clinic.findings(("job-never-runs", ""))[0]["evidence"][0]
    lab.on("control", f"scancel {job}")


def test_exit_code_and_silencing(lab, clinic):
    clinic.root("gpu", "cp /usr/local/sbin/slurmd /usr/sbin")
    assert "Fault [foreign-slurm] gpu: " in lab.labslurm("doctor", status=1)
    clinic.configure(doctor={"silence": ["foreign-slurm@gpu"]})
    assert "Nothing is wrong. Silenced in labslurm.yml: foreign-slurm." in lab.labslurm("doctor")
    clinic.configure()
    clinic.root("gpu", "rm /usr/sbin/slurmd")


def test_a_cluster_without_any_trace_of_labslurm(clinic):
    for host in ("control", "gpu", "cpu"):
        clinic.root(host, "mv /var/lib/labslurm /root/labslurm")
    clinic.findings()
    clinic.root("gpu", f"cp -p {CONF} /root/conf; echo MaxArraySize=77 >>{CONF}")
    clinic.root("cpu", "systemctl stop munge")
    differs, down = clinic.findings(("config-differs", "gpu"), ("munge-down", "cpu"))
    assert differs["evidence"] == ["+MaxArraySize=77"]
    assert "systemctl restart munge" in down["remedy"]
    clinic.root("gpu", f"cp -p /root/conf {CONF}")
    clinic.root("cpu", f"systemctl start munge; {RESTART}")
    for host in ("control", "gpu", "cpu"):
        clinic.root(host, "mv /root/labslurm /var/lib/labslurm")
    clinic.run_a_job()
    clinic.findings()
