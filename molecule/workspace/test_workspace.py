"""Scratch, software and the examples, turned on under a running job and off again. The tests run in order."""

import base64
import hashlib
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from lab import wait_until
from pytorch import PYTHONPATH, give_pytorch

EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTS = ("control", "a", "b")
PARTITIONS = yaml.safe_load((EXAMPLES / "preemptible.yml").read_text())
SOFTWARE = {"modules": True, "mpi": True, "packages": ["tcsh"]}
PREAMBLE = """\
#!/bin/bash -e
. /usr/share/modules/init/sh
module purge
module load conda
source $CONDA_HOME/etc/profile.d/conda.sh
conda activate myenv
echo "$CONDA_PREFIX"
"""


@pytest.fixture(scope="module")
def jobs(lab):
    """One that runs and one that waits, both from before anything is turned on."""
    archive = base64.b64encode(subprocess.check_output(["tar", "-cz", "-C", EXAMPLES.parent, EXAMPLES.name])).decode()
    for host in HOSTS:
        lab.on(host, "base64 -d | tar -xz --strip-components=1", typed=archive)
    lab.on("a", "sudo install -d -m 2775 -g admin /scratch && echo data >/scratch/dataset")
    return lab.start_job("-w b"), lab.submit("--hold")


def batch(lab, arguments, variables=""):
    """Run a batch job to its end, and return its output. No home is shared, so that is on its first node."""
    job, status = lab.on("control", f"{variables} timeout 400 sbatch --parsable --wait {arguments}; echo $?").split()
    output = "".join(lab.on(host, f"cat *-{job}.out 2>/dev/null; true") for host in ("a", "b"))
    assert status == "0", output
    return output


def test_what_cannot_work_is_refused_with_nothing_changed(lab):
    lab.configure(storage={"shared": [{"path": "/home"}], "scratch": True}, slurm={"settings": {"Prolog": "/bin/true"}})
    output = lab.labslurm("install", "--yes", status=1)
    assert "nothing was changed" in output
    assert "it is a container, which cannot use NFS" in output
    assert "put your script in /etc/slurm/prolog.d" in output


def test_it_is_turned_on_with_the_queue_kept(lab, jobs, installer):
    conda = installer and {"path": str(installer), "sha256": hashlib.sha256(installer.read_bytes()).hexdigest()}
    lab.configure(**PARTITIONS, storage={"scratch": {"path": "/scratch"}}, software={**SOFTWARE, "conda": conda})
    output = lab.labslurm("install")
    assert "storage.scratch.path: /scratch" in output
    modules = "a job loads and activates conda" if conda else "a job has the module command"
    for claim in ("$TMPDIR is removed", modules, "a program from mpicc on control runs"):
        assert f"passed     a,b: {claim}" in output
    assert [lab.job_state(job) for job in jobs] == ["RUNNING", "PENDING"]
    lab.on("control", f"scancel {' '.join(jobs)}")


def test_a_job_s_folder_is_private_and_goes_with_it_while_the_rest_stays(lab):
    job = lab.start_job("-w a", "ln -s /scratch/dataset $TMPDIR/link; chmod 500 $TMPDIR; sleep 3000")
    folder = f"/scratch/labslurm-jobs/{job}.a"
    wait_until(lambda: lab.on("a", f"cat {folder}/link 2>&1; true") == "data")
    assert "Permission denied" in lab.on("a", f"sudo -u nobody ls {folder}", status=2)
    lab.on("control", "srun -w a --mem=100M true")
    wait_until(lambda: lab.on("a", "sudo ls /scratch/labslurm-jobs") == f"{job}.a")
    lab.on("control", f"scancel {job}")
    wait_until(lambda: lab.on("a", "sudo ls /scratch/labslurm-jobs") == "")
    assert lab.on("a", "stat -c '%a %G' /scratch; cat /scratch/dataset").split() == ["2775", "admin", "data"]
    assert lab.on("b", "stat -c %a /scratch; cat /etc/slurm/watched-folders").split() == ["1777", "/scratch"]


@pytest.mark.parametrize("shell", ["bash -l", "sh -l", "tcsh"])
def test_each_shell_finds_the_lab_s_modulefiles(lab, shell):
    lab.on("control", "sudo tee /opt/modulefiles/ours", typed="#%Module\nsetenv OURS found\n")
    assert lab.on("control", shell, typed="module load ours\necho $OURS\n") == "found"


def test_the_examples_hello_and_gpu(lab):
    assert sorted(batch(lab, "hello.sbatch").splitlines()) == ["hello from a", "hello from b"]
    assert batch(lab, "gpu.sbatch").count("RTX 3090") == 1


def test_the_example_mpi_runs_across_two_nodes(lab):
    program = lab.on("control", "mpicc -o mpi_sum mpi_sum.c && base64 mpi_sum")
    for host in ("a", "b"):
        lab.on(host, "base64 -d >mpi_sum && chmod +x mpi_sum", typed=program)
    lines = sorted(batch(lab, "mpi.sbatch").splitlines())
    assert [line for line in lines if line.startswith("rank")] == [
        "rank 0 of 2 on a: the sum is 3",
        "rank 1 of 2 on b: the sum is 3",
    ]


def test_the_example_preemptible_gives_way_and_goes_on(lab):
    job = lab.on("control", "sbatch --parsable -w b --exclusive preemptible.sbatch")
    wait_until(lambda: lab.on("b", f"cat checkpoint-{job} 2>/dev/null; true"))
    assert lab.on("control", "timeout 200 srun --quiet -w b hostname") == "b"
    # Slurm would hold it back for two minutes.
    lab.on("control", f"sudo scontrol update JobId={job} StartTime=now")
    wait_until(lambda: "after 1 restarts" in lab.on("b", f"cat preemptible-{job}.out"), 300, pause=1)
    assert re.search(r"starting at step [1-9]\d*, after 1 restarts", lab.on("b", f"cat preemptible-{job}.out"))
    lab.on("control", f"scancel {job}")


def test_a_job_keeps_its_earlier_output_when_its_node_fails(lab):
    script = "echo start ${SLURM_RESTART_COUNT:-0}; [ $SLURM_RESTART_COUNT ] || sleep 3000"
    job = lab.on("control", f"sbatch --parsable -w a --mem=100M -o train.log --wrap '{script}'")
    wait_until(lambda: lab.on("a", "cat train.log 2>/dev/null; true"))
    lab.on("control", "sudo scontrol update NodeName=a State=DOWN Reason=failed")
    wait_until(lambda: lab.job_state(job) == "PENDING")
    lab.on("control", "sudo scontrol update NodeName=a State=RESUME", status=None)  # It may be back by itself.
    # Slurm would hold it back for two minutes, so that ending the first run cannot hit the second.
    wait_until(
        lambda: lab.on("a", f"pgrep -f 'slurmstepd: .{job}[.]'", status=None) == "" and lab.node("a") == "idle none"
    )
    lab.on("control", f"sleep 2; sudo scontrol update JobId={job} StartTime=now")
    wait_until(lambda: lab.job_state(job) == "COMPLETED", 300, pause=1)
    assert re.findall(r"^start (\d)", lab.on("a", "cat train.log"), re.MULTILINE) == ["0", "1"]


def test_a_reused_output_name_is_added_to_unless_the_job_says_otherwise(lab):
    for options, word in (("", "one"), ("", "two"), ("--open-mode=truncate", "three")):
        lab.on("control", f"srun -w a --mem=100M -o fixed-%N.log {options} echo {word}")
        assert lab.on("a", "cat fixed-a.log").split() == (["one", "two"] if word == "two" else [word])


def test_the_example_ddp_learns_and_keeps_the_ranks_equal(lab):
    give_pytorch(lab, ("a", "b"))
    output = batch(lab, "ddp.sbatch", f"PYTHONPATH={PYTHONPATH}")
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0] / 20
    weights = dict(re.findall(r"on (\w) with gloo: weights (\w+)", output))
    assert weights["a"] == weights["b"]


def test_the_common_conda_preamble_works_in_a_job(lab, installer):
    if not installer:
        pytest.skip("micromamba, which fetches conda for this test, is not installed")
    lab.on("b", "bash -l", typed="module load conda && conda create --offline --quiet --yes --name myenv")
    lab.on("control", "cat >preamble.sbatch", typed=PREAMBLE)
    assert batch(lab, "-w b preamble.sbatch") == "/home/admin/.conda/envs/myenv"


def test_a_second_run_changes_nothing(lab):
    assert "No changes" in lab.labslurm("install")


def test_it_is_turned_off_under_a_running_job(lab):
    job = lab.start_job("-w a", "until [ -e /tmp/go ]; do sleep 0.5; done; srun true")
    lab.configure(**PARTITIONS)
    assert "no longer storage.scratch" in lab.labslurm("install", status=1)
    lab.labslurm("install", "--yes")
    lab.on("a", "touch /tmp/go")
    wait_until(lambda: lab.job_state(job) not in ("RUNNING", "COMPLETING"))
    assert lab.job_state(job) == "COMPLETED"
    assert lab.on("control", "srun -w a printenv TMPDIR") == "/tmp"
    assert lab.on("a", "ls /etc/slurm/prolog.d; ls /etc/profile.d | grep labslurm; cat /scratch/dataset") == "data"
    assert "No changes" in lab.labslurm("install")
