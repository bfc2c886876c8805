"""A student's real work on these hosts, behind their firewalls. The tests run in order."""

import base64
import importlib.util
import io
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from lab import wait_until
from pytorch import PYTHONPATH, give_pytorch

from labslurm.sandbox import access, state

EXAMPLES = Path(__file__).parents[2] / "examples"
NODES = ("gpu0", "gpu1")
SPANS = "a job's processes on different nodes connect over TCP"
# No home is shared, so it runs on the node that it is submitted from.
SUBMIT = """
import os, submitit

def work(a, b):
    return a + b, os.environ["CUDA_VISIBLE_DEVICES"]

executor = submitit.AutoExecutor(folder="logs", cluster="slurm")
executor.update_parameters(timeout_min=5, mem_gb=1, gpus_per_node=1, slurm_nodelist="gpu1")
job = executor.submit(work, 20, 22)
total, cards = job.result()
print(job.job_id, total, len(cards.split(",")), repr(job.stderr()))
"""


def as_student(lab, host, line, typed=""):
    """A login of the student's own, which ends with the command."""
    sandbox = state.load(lab.name)
    argv = access.ssh_command(sandbox, sandbox.host(host), [line])
    argv[-2] = f"student@{argv[-2].partition('@')[2]}"
    done = subprocess.run(argv, input=typed, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return (done.stdout + done.stderr).strip()


@pytest.fixture(scope="module", autouse=True)
def student(lab):
    """With the examples in their home, and submitit beside them."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.add(EXAMPLES, ".")
        for name in ("submitit", "cloudpickle", "typing_extensions"):
            file = Path(importlib.util.find_spec(name).origin)
            path = file.parent if file.stem == "__init__" else file
            tar.add(path, path.name)
    for host in ("control", *NODES):
        lab.as_root(host, "cp -r ~admin/.ssh ~student/ && chown -R student: ~student/.ssh")
        as_student(lab, host, "base64 -d | tar -xz --no-overwrite-dir", base64.b64encode(archive.getvalue()).decode())


def spans(report):
    [proof] = [proof for proof in report["proofs"] if proof["claim"] == SPANS]
    return proof


def test_the_pytorch_example_trains_on_two_nodes_while_its_owner_logs_in_and_out(lab):
    give_pytorch(lab, NODES)
    submit = f"PYTHONPATH={PYTHONPATH} sbatch --parsable --gpus-per-node=1 --mem-per-cpu=1G"
    job = as_student(lab, "control", f"{submit} ddp.sbatch --epochs 1000000")

    def output():
        return lab.as_root("gpu0", f"cat ~student/ddp-{job}.out; true")

    def await_epochs(more):
        goal = output().count("epoch") + more
        wait_until(lambda: output().count("epoch") >= goal or lab.job_state(job) not in ("PENDING", "RUNNING"), 300, 2)
        assert lab.job_state(job) == "RUNNING", output()

    await_epochs(1)
    assert int(as_student(lab, "gpu1", "pgrep -cu student -f 'python3 ddp[.]py'")) >= 2, "a rank, and its workers"
    # Only some seconds after the last logout does logind clean up after a user.
    wait_until(lambda: "student" not in lab.as_root("gpu1", "loginctl list-users"), pause=2)
    await_epochs(3)
    as_student(lab, "control", f"scancel --signal=USR1 {job}")
    wait_until(lambda: lab.job_state(job) not in ("RUNNING", "COMPLETING"))
    said = output()
    assert lab.job_state(job) == "COMPLETED", said[-3000:]
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", said)]
    assert losses[-1] < losses[0] / 20
    weights = dict(re.findall(r"on (\w+) with gloo: weights (\w+)", said))
    assert weights["gpu0"] == weights["gpu1"]
    assert not re.search("srun|slurmstepd|error", said)


def test_submitit_submits_a_function_and_gets_its_result(lab):
    job, *result = as_student(lab, "gpu1", "python3 -", SUBMIT).split(maxsplit=3)
    assert result == ["42", "1", "''"]
    # It asks sacct for this, and so for whether a job has died.
    ask = f"import submitit; print(submitit.SlurmJob('logs', '{job}').state)"
    wait_until(lambda: as_student(lab, "gpu1", "python3 -", ask) == "COMPLETED", pause=2)


def test_only_the_other_node_is_admitted_to_the_ports_of_jobs_and_on_each_of_its_networks(lab):
    assert spans(lab.json("verify"))["result"] == "passed"
    theirs = re.findall(
        r"^\d+: (?!lo|docker0)\S+ +inet ([\d.]+)", lab.as_root("gpu1", "ip -o -4 address"), re.MULTILINE
    )
    admitted = re.findall(r"allow (.*) to any port 1024:65535", lab.as_root("gpu0", "ufw show added"))
    assert len(theirs) == 2
    assert sorted(admitted) == sorted(f"from {address}" for address in theirs)
    assert "1024:65535" not in lab.as_root("control", "ufw show added")


def test_a_rule_of_the_administrators_wins_and_is_named_but_drains_nothing(lab):
    rule = "deny 30000:60000/tcp"
    lab.as_root("gpu1", f"ufw delete allow from {lab.hosts()['gpu0']['address']} to any port 1024:65535 proto tcp")
    lab.as_root("gpu1", f"ufw {rule}")
    assert "admits the other nodes to TCP 1024-65535" in lab.labslurm("install")
    [finding] = [finding for finding in lab.json("doctor")["findings"] if finding["id"] == "job-ports-blocked"]
    assert (finding["hosts"], finding["severity"]) == (["gpu1"], "warning")
    assert "its firewall (ufw)" in finding["cause"]
    assert "gpu0 cannot reach gpu1" in spans(lab.json("verify", status=1))["detail"]
    assert lab.node("gpu1") == "idle none"
    lab.as_root("gpu1", f"ufw delete {rule}")


def test_a_node_that_leaves_is_no_longer_admitted_and_keeps_no_rule_of_ours(lab):
    lab.labslurm("remove-node", "gpu1", "--yes")
    assert "1024:65535" not in lab.as_root("gpu0", "ufw show added")
    assert "labslurm" not in lab.as_root("gpu1", "ufw show added")
