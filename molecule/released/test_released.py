"""A cluster that the released version installed takes this one, under a running job. The tests run in order."""

import io
import subprocess
import tarfile
from pathlib import Path

import pytest
from lab import wait_until
from old_munge import LEAKING, install_old_munge, munge_versions
from remedies import finding, follow

RELEASE = "3d8f808"
# srun waits two seconds for a munged that is away, and on a busy host a restart can take longer.
SLOW_MUNGE = r"""cd /run/systemd/system; mkdir munge.service.d
printf '[Service]\nExecStartPre=sleep 4\n' >munge.service.d/slow.conf; systemctl daemon-reload"""
STEPS = "until test -e /tmp/finish; do srun sleep 1 2>>/tmp/steps || { date >>/tmp/steps; exit 1; }; done"


@pytest.fixture(scope="module", autouse=True)
def job(lab, tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    assert "runs Slurm 22.05" in lab.labslurm("install", PYTHONPATH=str(folder / "src"))
    install_old_munge(lab, "busy")
    lab.as_root("busy", SLOW_MUNGE)
    return lab.start_job("-w busy --gres=gpu:1", STEPS)


def test_plan_and_doctor_name_the_vulnerabilities_and_what_closes_them(lab):
    plan = lab.json("plan")
    assert (plan["drains"], plan["compiles"], plan["needs_yes"]) == ([], [], False)
    for report in (plan, lab.json("doctor", status=None)):
        findings = {finding["id"]: finding for finding in report["findings"]}
        assert "CVE-2026-65108" in findings["slurm-vulnerable"]["cause"]
        assert "`labslurm upgrade --to 23.11`" in findings["slurm-vulnerable"]["remedy"]
        assert findings["munge-leaks-key"]["hosts"] == ["busy"]


def test_install_brings_the_safer_defaults_and_keeps_the_series(lab, job):
    waiting = lab.submit("-w busy --mem=100M --gres=gpu:2", "true")
    output = lab.labslurm("install")
    assert "passed     busy: sbatch" in output
    assert "passed     busy: a login outside a job opens no card" in output
    assert lab.on("control", "sinfo -V").startswith("slurm 22.05.")
    assert LEAKING not in munge_versions(lab, "busy")
    assert (lab.job_state(job), lab.job_state(waiting)) == ("RUNNING", "PENDING"), lab.on("busy", "cat /tmp/steps")
    show = "sh -c 'ulimit -n; env | grep -o [A-Z]*_VISIBLE_DEVICES'"
    files, *variables = lab.on("control", f"ulimit -Sn 1024; srun -Q --jobid={job} --overlap {show}").split()
    assert (int(files) > 1024, variables) == (True, ["CUDA_VISIBLE_DEVICES"])
    assert "No changes" in lab.labslurm("install")
    report = lab.json("doctor")
    assert [finding["id"] for finding in report["findings"]] == ["build-lacks-json", "slurm-vulnerable"]
    assert {"accounting.enabled", "accounting.sampling"} <= {offer["key"] for offer in report["offers"]}
    assert lab.on("control", "grep -c -e Accounting -e JobAcct /etc/slurm/slurm.conf; pgrep slurmdbd", status=1) == "0"


def test_a_node_is_added_from_the_build_on_the_controller_and_the_job_ends_well(lab, job, tmp_path):
    output = lab.labslurm("add-node", "new", "--address", lab.hosts()["new"]["address"], XDG_CACHE_HOME=str(tmp_path))
    assert "passed     new: a job with gpu:rtx3090:1 opens its own and no other" in output
    lab.on("busy", "touch /tmp/finish")
    wait_until(lambda: lab.job_state(job) not in ("RUNNING", "COMPLETING"))
    assert lab.job_state(job) == "COMPLETED"


def test_the_remedy_for_a_build_without_json_works(lab):
    follow(lab, finding(lab, "build-lacks-json"))
    assert "jobs" in lab.on("control", "srun -Q --mem=100M true && squeue --json")
    assert [it["id"] for it in lab.json("doctor")["findings"]] == ["slurm-vulnerable"]
