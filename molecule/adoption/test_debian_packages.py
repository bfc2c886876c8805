"""A cluster from Debian's packages is taken over under its jobs. The tests run in order."""

import os
import signal

import pytest
import yaml
from by_hand import APT, LONG_JOB, as_root, await_idle, finish_both, names, on_all, program_of, put
from lab import wait_until

SLURM_CONF = """\
ClusterName=Vision
SlurmctldHost=control
SlurmUser=slurm
MpiDefault=none
ProctrackType=proctrack/cgroup
TaskPlugin=task/affinity,task/cgroup
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
MaxArraySize=5000
AuthAltTypes=auth/jwt
AuthAltParameters=jwt_key=/etc/slurm/jwt.key
GresTypes=gpu
Include nodes.conf
PartitionName=DEFAULT MaxTime=2-00:00:00
PartitionName=train Nodes=ALL Default=YES State=UP
PartitionName=quick Nodes=odd MaxTime=30 OverSubscribe=NO
"""
GRES_CONFS = {"busy": "Name=gpu File=/dev/nvidia[0-1]", "odd": "Name=gpu Type=big File=/dev/nvidia0"}


@pytest.fixture(scope="module", autouse=True)
def jobs(lab):
    on_all(
        lab, lambda host: f"{APT} slurm-client {'slurmctld' if host == 'control' else 'slurmd'} slurm-wlm-jwt-plugin"
    )
    shape = lab.on("busy", "/usr/sbin/slurmd -C").splitlines()[0].partition(" ")[2]
    nodes = f"NodeName=busy {shape} Gres=gpu:2 Weight=7\nNodeName=odd CPUs=1 RealMemory=1000 Gres=gpu:big:1 Feature=old"
    files = {
        "/etc/slurm/slurm.conf": SLURM_CONF,
        "/etc/slurm/nodes.conf": nodes,
        "/etc/slurm/jwt.key": "k" * 32,
        "/etc/slurm/cgroup.conf": "ConstrainDevices=yes\nConstrainCores=yes\n",
        "/etc/munge/munge.key": os.urandom(1024),
    }

    def start(host):
        own = {**files, "/etc/slurm/gres.conf": GRES_CONFS.get(host, "")}
        daemon = "slurmctld" if host == "control" else "slurmd"
        last = f"chown slurm /etc/slurm/jwt.key; chmod 600 /etc/slurm/jwt.key; systemctl restart munge {daemon}"
        return f"{names(lab)}{''.join(map(put, own, own.values()))}nvidia-smi >/dev/null 2>&1 || true; {last}"

    on_all(lab, start)
    await_idle(lab)
    running = lab.start_job("-w busy -c1 --gres=gpu:1", LONG_JOB)
    return running, lab.submit("-w busy --mem=100M --gres=gpu:2", "true")


def test_without_the_flag_it_is_refused_and_the_flag_is_named(lab):
    output = lab.labslurm("install", "--yes", status=1)
    assert "labslurm install --adopt" in output
    assert "nothing was changed" in output


def test_the_plan_shows_what_disagrees_and_what_is_lost_and_writes_nothing(lab):
    output = lab.labslurm("plan", "--adopt")
    assert "odd: it says 1 GPUs, but there are 2" in output
    assert "odd: it says 1000 MB of memory" in output
    assert "AuthAltTypes=auth/jwt: labslurm's build has no jwt plugin" in output
    assert "drain odd and wait" in output
    assert "--yes" in lab.labslurm("install", "--adopt", status=1)
    assert not (lab.folder / "labslurm.yml").exists()
    assert lab.on("control", "ls -d /var/lib/labslurm* /opt/slurm 2>/dev/null", status=2) == ""


def test_a_switch_that_fails_goes_back_to_the_old_slurm(lab, jobs):
    files = "sha256sum /etc/slurm/*.conf /usr/bin/srun /usr/sbin/slurm* /etc/logrotate.d/slurm*; ls /usr/local/bin"
    before = {host: as_root(lab, host, files) for host in ("control", "busy")}
    lab.configure(slurm={"settings": {"SchedulerType": "sched/nonesuch"}})
    assert "the old Slurm runs as before" in lab.labslurm("install", "--adopt", "--yes", status=1)
    assert {host: as_root(lab, host, files) for host in before} == before
    assert program_of(lab, "control", "slurmctld") == "/usr/sbin/slurmctld-wlm"
    assert program_of(lab, "busy", "slurmd") == "/usr/sbin/slurmd-wlm"
    assert lab.on("busy", "apt-mark showhold; dpkg-divert --list | grep labslurm", status=1) == ""
    assert [lab.job_state(job) for job in jobs] == ["RUNNING", "PENDING"]
    assert lab.on("control", "timeout 60 srun -Q -w odd --mem=100M hostname") == "odd"


def test_it_waits_for_a_job_that_could_not_survive(lab):
    (lab.folder / "labslurm.yml").write_text("# Ours.\ncluster: lab\n\n# Keep this.\nnetwork:\n")
    job = lab.start_job("-w odd --gres=gpu:big:1")
    assert "odd still has jobs" in lab.labslurm("install", "--adopt", "--yes", "--wait-limit=1", status=1)
    assert lab.job_state(job) == "RUNNING"
    assert program_of(lab, "odd", "slurmd") == "/usr/sbin/slurmd-wlm"
    lab.on("control", f"scancel {job}")


def test_one_that_is_killed_in_the_switch_is_finished_by_the_same_command(lab):
    with lab.spawn("install", "--adopt", "--yes") as process:
        assert any("Setting the old Slurm aside" in line and line.startswith("ok") for line in process.stdout)
        os.killpg(process.pid, signal.SIGKILL)
    wait_until(lambda: "UP" in lab.on("control", "scontrol ping", status=None))
    assert "its adoption was interrupted" in lab.labslurm("install", status=1)
    output = lab.labslurm("install", "--adopt", "--yes")
    assert "passed     odd: a job with gpu:big:2 opens its own and no other" in output
    assert program_of(lab, "busy", "slurmd").startswith("/opt/slurm/22.05")


def test_the_running_job_keeps_its_card_and_both_jobs_finish(lab, jobs):
    assert lab.open_cards("-w busy -c1 --gres=gpu:rtx3090:1") == ["/dev/nvidia1"]
    assert finish_both(lab, "busy", *jobs) == "step 0"


def test_its_settings_are_kept_and_written_down(lab):
    text = (lab.folder / "labslurm.yml").read_text()
    config = yaml.safe_load(text)
    assert "# Keep this." in text
    assert (config["cluster"], config["ids"]["slurm"]) == ("vision", 64030)
    assert config["gpu_types"] == {"NVIDIA RTX A6000": "big"}
    assert config["nodes"] == {"busy": {"settings": {"Weight": 7}}, "odd": {"features": ["old"]}}
    assert lab.on("control", "sinfo -h -o '%P %l %N'").splitlines() == ["train* 2-00:00:00 busy,odd", "quick 30:00 odd"]
    shown = lab.on("control", "scontrol show config | tr -d ' '").splitlines()
    assert {"MaxArraySize=5000", "StateSaveLocation=/var/lib/slurm/slurmctld", "SlurmUser=slurm(64030)"} <= set(shown)


def test_the_old_install_is_kept_and_out_of_apts_reach(lab):
    aside = "/var/lib/labslurm-adopted"
    as_root(lab, "control", f"cmp {aside}/files/etc/munge/munge.key /etc/munge/munge.key")
    assert "job_state" in as_root(lab, "control", f"tar -tf {aside}/state.tar.gz")
    assert as_root(lab, "control", f"cat {aside}/files/etc/slurm/slurm.conf") == SLURM_CONF.strip()
    assert as_root(lab, "busy", f"{aside}/files/usr/bin/srun -V").startswith("slurm-wlm 22.05")
    assert "slurmd" in lab.on("busy", "apt-mark showhold").split()
    assert lab.on("busy", "readlink -f /usr/bin/srun").startswith("/opt/slurm/")


def test_it_is_an_ordinary_cluster_from_then_on(lab):
    assert "No changes" in lab.labslurm("install", "--adopt")
    lab.sandbox("reboot")
    assert "RTX 3090" in lab.on("control", "timeout 120 srun -w busy --gres=gpu:2 nvidia-smi -L")
    await_idle(lab)
    assert "No changes" in lab.labslurm("install")
    assert [finding["id"] for finding in lab.json("doctor", status=None)["findings"]] == ["slurm-vulnerable"]


def test_a_node_that_leaves_gets_its_packages_back(lab):
    lab.labslurm("remove-node", "odd", "--yes")
    assert lab.on("odd", "readlink -f /usr/sbin/slurmd") == "/usr/sbin/slurmd-wlm"
    as_root(lab, "odd", "cmp /usr/bin/srun /var/lib/labslurm-adopted/files/usr/bin/srun")
    assert lab.on("odd", "apt-mark showhold; dpkg-divert --list '*before-labslurm'") == ""
