"""A Slurm that was compiled into /usr/local is taken over under its jobs. The tests run in order."""

import base64
import hashlib
import os
from pathlib import Path

import pytest
import yaml
from by_hand import APT, LONG_JOB, as_root, await_idle, finish_both, names, on_all, program_of, put
from lab import wait_until

BUILD = Path.home() / ".cache/labslurm-tests/slurm-22.05-in-usr-local.tar.gz"
KEY = os.urandom(4 * 2**20)
COMPILE = f"""
{APT} gcc libc6-dev make dpkg-dev libmunge-dev libhwloc-dev libdbus-1-dev pkg-config
mkdir -p /srv/build; cd /srv/build
apt-get indextargets --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" {{print "deb-src", $0, "main"; exit}}' \\
  >/etc/apt/sources.list.d/source.list
apt-get -qq update; apt-get -qq source --download-only slurm-wlm; rm /etc/apt/sources.list.d/source.list
tar -xf *.orig.tar.gz --strip-components=1
CONFIG_SHELL=/bin/dash CFLAGS=-O0 dash ./configure --sysconfdir=/etc/slurm-llnl --disable-debug --disable-static \\
  --disable-dependency-tracking >log
make -j$(nproc) SHELL=/bin/bash LIBTOOL="/bin/dash $PWD/libtool" install DESTDIR=$PWD/root >log 2>&1
install -D -m 644 -t root/etc/systemd/system etc/slurmd.service etc/slurmctld.service
tar -C root -czf /srv/slurm.tar.gz .
"""
ACCOUNTS = """
groupadd -g 991 munge; useradd -u 991 -g munge -d /var/lib/munge -s /sbin/nologin munge
groupadd -g 990 slurm; useradd -u 990 -g slurm -d /var/lib/slurm -s /bin/bash slurm
install -d -o slurm /var/spool/slurm-llnl/ctld /var/log/slurm-llnl; mkdir -p /var/spool/slurm-llnl/d
"""
SLURM_CONF = """\
ClusterName=cluster
ControlMachine=control
SlurmUser=slurm
SlurmctldPort=7002
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
StateSaveLocation=/var/spool/slurm-llnl/ctld
SlurmdSpoolDir=/var/spool/slurm-llnl/d
SlurmctldPidFile=/var/spool/slurm-llnl/ctld/pid
SlurmctldLogFile=/var/log/slurm-llnl/slurmctld.log
SelectType=select/cons_res
SelectTypeParameters=CR_Core
GresTypes=gpu
PartitionName=comppart Nodes=node Default=YES MaxTime=INFINITE State=UP
"""
GRES_CONF = "NodeName=node Name=gpu Type=3090 File=/dev/nvidia0\nNodeName=node Name=gpu Type=3090 File=/dev/nvidia1\n"


@pytest.fixture(scope="module", autouse=True)
def jobs(lab):
    on_all(lab, lambda _: f"{ACCOUNTS}{APT} munge libhwloc15 libnuma1")
    if not BUILD.exists():
        as_root(lab, "node", COMPILE)
        BUILD.parent.mkdir(parents=True, exist_ok=True)
        BUILD.write_bytes(base64.b64decode(lab.on("node", "base64 /srv/slurm.tar.gz")))
    unpack = put("/srv/slurm.tar.gz", BUILD.read_bytes()) + "tar -C / --no-overwrite-dir -xf /srv/slurm.tar.gz\n"
    on_all(lab, lambda _: unpack)
    line = lab.on("node", "/usr/local/sbin/slurmd -C").splitlines()[0]
    files = {
        "/etc/slurm-llnl/slurm.conf": f"{SLURM_CONF}{line} Gres=gpu:3090:2\n",
        "/etc/slurm-llnl/gres.conf": GRES_CONF,
        "/etc/slurm-llnl/cgroup.conf": "CgroupAutomount=yes\n",
        "/etc/munge/munge.key": KEY,
    }
    common = f"{names(lab)}{''.join(map(put, files, files.values()))}systemctl restart munge\n"
    # This unit would end its jobs with it, and that controller was started from a shell.
    as_root(lab, "control", f"{common}rm /etc/systemd/system/slurmctld.service; /usr/local/sbin/slurmctld")
    start = "sed -i /KillMode/d /etc/systemd/system/slurmd.service; systemctl enable --now slurmd"
    as_root(lab, "node", f"{common}nvidia-smi >/dev/null; {start}")
    await_idle(lab)
    running = lab.start_job("-c1 --gres=gpu:3090:1", LONG_JOB)
    return running, lab.submit("--gres=gpu:3090:2", "srun true")


def test_a_switch_that_fails_goes_back(lab, jobs):
    assert "labslurm install --adopt" in lab.labslurm("install", status=1)
    lab.configure(slurm={"settings": {"SchedulerType": "sched/nonesuch"}})
    assert "the old Slurm runs as before" in lab.labslurm("install", "--adopt", status=1)
    assert program_of(lab, "control", "slurmctld") == "/usr/local/sbin/slurmctld"
    assert program_of(lab, "node", "slurmd") == "/usr/local/sbin/slurmd"
    assert lab.on("node", "find /etc/slurm-llnl /usr/local/bin -type l") == ""
    assert [lab.job_state(job) for job in jobs] == ["RUNNING", "PENDING"]
    (lab.folder / "labslurm.yml").unlink()


def test_it_is_adopted_without_a_drain_and_both_jobs_finish(lab, jobs):
    output = lab.labslurm("install", "--adopt")
    assert "drain" not in output.replace("while a drain stays", "")
    assert "could not clean up" not in output
    assert "a job can open GPUs that it was not given" in output
    assert program_of(lab, "control", "slurmctld").startswith("/opt/slurm/22.05")
    assert lab.on("control", "srun -Q -I90 -c1 --gres=gpu:3090:1 printenv CUDA_VISIBLE_DEVICES") == "1"
    assert finish_both(lab, "node", *jobs) == "step 0"
    assert "passed     node: a job with gpu:3090:1 gets its own" in lab.labslurm("verify")


@pytest.mark.parametrize("host", ["control", "node"])
def test_ids_key_and_old_programs_are_kept(lab, host):
    assert lab.on(host, "id -u munge; id -u slurm").split() == ["991", "990"]
    assert as_root(lab, host, "sha256sum </etc/munge/munge.key").split()[0] == hashlib.sha256(KEY).hexdigest()
    assert as_root(lab, host, "/var/lib/labslurm-adopted/files/usr/local/sbin/slurmd -V") == "slurm 22.05.8"
    assert lab.on(host, "readlink /etc/slurm-llnl/slurm.conf") == "/etc/slurm/slurm.conf"


def test_it_is_an_ordinary_cluster_that_can_be_confined_later(lab):
    assert "No changes" in lab.labslurm("install")
    assert [it["id"] for it in lab.json("doctor")["findings"]] == ["slurm-vulnerable"]
    config = yaml.safe_load((lab.folder / "labslurm.yml").read_text())
    for key in ("ProctrackType", "TaskPlugin"):
        del config["slurm"]["settings"][key]
    lab.configure(**config)
    assert "a job with gpu:3090:1 opens its own and no other" in lab.labslurm("install", "--yes")
    lab.sandbox("reboot")
    assert "RTX 3090" in lab.on("control", "timeout 120 srun --gres=gpu:3090:2 nvidia-smi -L")


def test_uninstall_keeps_the_old_slurm_and_the_queue(lab):
    wait_until(lambda: lab.on("control", "squeue -h") == "")
    state = lab.on("control", "scontrol show config | awk '/^StateSaveLocation/ {print $3}'")
    lab.labslurm("uninstall", "--cluster", yaml.safe_load((lab.folder / "labslurm.yml").read_text())["cluster"])
    as_root(lab, "control", f"test -s {state}/job_state")
    for host in ("control", "node"):
        assert lab.on(host, "ps -eo comm | grep slurm; find /etc/slurm* /usr/local -xtype l 2>/dev/null; true") == ""
        as_root(lab, host, "test -x /var/lib/labslurm-adopted/files/usr/local/sbin/slurmd")
