"""Debian 13 with Slurm 24.11, and then a Debian 12 node among them. The tests run in order."""

import subprocess

import pytest
from lab import wait_until

from labslurm.sandbox import state

SOCKET_ACTIVATED = (
    "sudo sh -c 'systemctl disable --now ssh.service && systemctl enable --now ssh.socket' && echo switched"
)
PARTS = {
    "accounting": {"enabled": True, "max_gpus_per_user": 2},
    "directory": {"type": "managed"},
    "access": {"ssh_needs_job": True},
    "software": {"mpi": True},
}


def add_node(lab, name):
    return lab.labslurm("add-node", name, "--address", lab.hosts()[name]["address"])


def as_mia(lab, host, line):
    sandbox = state.load(lab.name)
    options = ["-F/dev/null", "-oBatchMode=yes", "-oIdentitiesOnly=yes", f"-oUserKnownHostsFile={sandbox.known_hosts}"]
    argv = ["ssh", *options, "-i", sandbox.key, f"mia@{sandbox.address(sandbox.host(host))}", line]
    return subprocess.run(argv, capture_output=True, text=True, timeout=120, check=False)


def test_an_install_that_names_no_version(lab):
    # As Ubuntu 24.04 has it.
    lab.on("first", SOCKET_ACTIVATED)
    output = lab.labslurm("install")
    assert "passed     control,first: has Slurm 24.11." in output
    assert "passed     first: a job with gpu:rtx3090:2 opens its own and no other" in output
    assert "lacks" not in output
    assert "No changes" in lab.labslurm("install")


def test_a_setting_that_24_11_dies_on_is_refused(lab):
    lab.configure(slurm={"cgroup": {"ConstrainKmemSpace": True}})
    assert "Slurm 24.11 does not start with slurm.cgroup.ConstrainKmemSpace" in lab.labslurm("install", status=2)
    lab.configure()


@pytest.fixture(scope="module")
def job(lab):
    job = lab.start_job("-w first -c1 --gres=gpu:1")
    yield job
    lab.on("control", f"scancel {job}", status=None)


def test_a_node_is_added_and_a_setting_reloaded_under_a_running_job(lab, job):
    assert "passed     new: a job with gpu:rtx3090:1 opens its own and no other" in add_node(lab, "new")
    lab.configure(slurm={"settings": {"MaxArraySize": 4321}})
    assert "scontrol reconfigure" in lab.labslurm("install")
    assert lab.on("control", "scontrol show config | grep MaxArraySize").endswith("4321")
    assert lab.job_state(job) == "RUNNING"
    assert "No changes" in lab.labslurm("install")


def test_a_gpu_is_swapped(lab, job):
    lab.labslurm("drain", "new", "--wait")
    lab.sandbox("stop", "new")
    lab.sandbox("gpus", "new", "rtxa6000")
    lab.sandbox("start", "new")
    output = lab.labslurm("refresh-gres", "new", "--yes", "--resume")
    assert "passed     new: a job with gpu:rtxa6000:1 opens its own and no other" in output
    assert lab.open_cards("--gres=gpu:rtxa6000:1") == ["/dev/nvidia0"]
    assert lab.job_state(job) == "RUNNING"
    lab.on("control", f"scancel {job}")


def test_accounting_the_directory_ssh_rules_and_mpi(lab):
    lab.configure(**PARTS)
    assert "passed     first,new: a program from mpicc on control runs" in lab.labslurm("install", "--yes")
    lab.labslurm("user", "add", "mia", "--ssh-key", f"{state.load(lab.name).key}.pub", typed="her-own-pw-2\n")
    ran = as_mia(lab, "control", "srun -Q -I60 -N2 -D /tmp --mem=100M --gres=gpu:1 whoami")
    assert ran.stdout.split() == ["mia", "mia"], ran.stderr
    wait_until(lambda: "COMPLETED" in lab.on("control", "sacct -nXu mia -o state"))
    assert "no active jobs" in as_mia(lab, "first", "true").stderr
    as_mia(lab, "control", "sbatch -w first -D /tmp -o /dev/null --mem=100M --gres=gpu:1 --wrap 'sleep 300'")
    wait_until(lambda: as_mia(lab, "first", "nvidia-smi -L").stdout.count("GPU-") == 1, 60, pause=2)
    lab.on("control", "sudo scancel -u mia")
    assert "No changes" in lab.labslurm("install")


def test_a_job_runs_across_debian_12_and_13(lab):
    lab.configure(**{**PARTS, "software": {}})
    lab.labslurm("install", "--yes")
    assert "passed     old: a job with gpu:rtx3090:1 opens its own and no other" in add_node(lab, "old")
    line = "sh -c 'echo $(cut -d. -f1 /etc/debian_version) $(sinfo --version) $(nvidia-smi -L | wc -l)'"
    output = lab.on("control", f"srun -Q -I60 -w first,old -N2 --mem=100M --gres=gpu:1 {line}")
    version = lab.json("status")["slurm_version"]
    assert sorted(output.splitlines()) == [f"{release} slurm {version} 1" for release in (12, 13)]
    assert "No changes" in lab.labslurm("install")
    lab.labslurm("doctor")
