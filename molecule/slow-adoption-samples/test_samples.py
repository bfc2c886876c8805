"""Awkward slurm.conf files are adopted as they are, under a job, and a job that ran before runs after."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from by_hand import APT, as_root, names, put
from lab import wait_until

SAMPLES = Path(__file__).parents[3] / "shared/samples/adoption"
SHAPE = "CPUs=32 Sockets=1 CoresPerSocket=16 ThreadsPerCore=2 RealMemory=128000"
LARGE = """
sed 's/^MemTotal:.*/MemTotal: 131072000 kB/' /proc/meminfo >/run/meminfo; mount --bind /run/meminfo /proc/meminfo
echo /usr/lib/large-machine.so >/etc/ld.so.preload
"""
PROLOGS = "".join(
    put(f"/etc/slurm/{name}.sh", f"#!/bin/sh\ntouch /tmp/{name}\n") + f"chmod 755 /etc/slurm/{name}.sh\n"
    for name in ("first", "second")
)


class OldCluster:
    """From Debian's packages, with head as its controller."""

    def __init__(self, lab, library):
        self.lab, self.library, self.used = lab, library, set()

    def start(self, conf, nodes=("a",), cards=(), backup=None):
        lab, hosts = self.lab, {name.partition(".")[0]: name for name in ("head", *nodes, *filter(None, [backup]))}
        for host in self.used & hosts.keys():
            lab.sandbox("wipe", host)
        self.used |= hosts.keys()
        lab.sandbox("gpus", "a", *(cards or ["none"]))
        key, listing, addresses = os.urandom(1024), names(lab), lab.hosts()
        listing += f"echo {addresses['a']['address']} a.lab.example >>/etc/hosts\n"
        files = {"/etc/slurm/slurm.conf": conf, "/etc/munge/munge.key": key, "/usr/lib/large-machine.so": self.library}
        files["/etc/slurm/cgroup.conf"] = "ConstrainCores=no\n"
        files |= {"/etc/slurm/gres.conf": f"Name=gpu File=/dev/nvidia[0-{len(cards) - 1}]"} if cards else {}

        def set_up(host):
            daemons = ["slurmctld"] * (host in ("head", backup)) + ["slurmd"] * (hosts[host] in nodes)
            as_root(lab, host, f"{APT} slurm-client {' '.join(daemons)}")
            own = "install -d -o slurm /var/spool/slurmctld; chown slurm /var/spool; groupadd -g 1500 vision\n"
            own += f"echo 'SLURMD_OPTIONS=\"-N {hosts[host]}\"' >/etc/default/slurmd\n"
            start = f"nvidia-smi >/dev/null 2>&1 || true; systemctl restart munge {' '.join(daemons)}"
            as_root(lab, host, listing + "".join(map(put, files, files.values())) + PROLOGS + LARGE + own + start)

        with ThreadPoolExecutor() as pool:
            list(pool.map(set_up, hosts))
        lines = {name: f"{name} ansible_host={addresses[host]['address']}\n" for host, name in hosts.items()}
        variables = "[all:vars]" + (lab.folder / "hosts.ini").read_text().partition("[all:vars]")[2]
        compute = "".join(lines[name] for name in nodes)
        (lab.folder / "hosts.ini").write_text(f"[controller]\n{lines['head']}[compute]\n{compute}{variables}")
        (lab.folder / "labslurm.yml").unlink(missing_ok=True)
        wait_until(lambda: self.on("sinfo -h -o %T | sort -u", status=None) == "idle")

    def on(self, line, **options):
        return self.lab.on("head", line, **options)

    def submit(self, options, script="sleep 3000"):
        return self.on(f"sbatch --parsable -D /tmp -o /dev/null {options} --wrap '{script}'")

    def state(self, job):
        return self.on(f"squeue -h -t all -j {job} -o %T")

    def runs(self, options="", count=1):
        """Whether that many such jobs run at once."""
        jobs = [self.submit(options) for _ in range(count)]
        wait_until(lambda: {self.state(job) for job in jobs} == {"RUNNING"}, 60)
        self.on(f"scancel {' '.join(jobs)}")
        wait_until(lambda: {self.state(job) for job in jobs} == {"CANCELLED"})
        return True

    def adopt(self, options="--mem=100"):
        job = self.submit(options, "until test -e /tmp/finish; do sleep 0.3; done")
        wait_until(lambda: self.state(job) == "RUNNING")
        node = self.on(f"squeue -h -j {job} -o %N").partition(".")[0]
        output = self.lab.labslurm("install", "--adopt", "--yes", "--wait-limit=5")
        assert self.state(job) == "RUNNING"
        self.lab.on(node, "touch /tmp/finish")
        wait_until(lambda: self.state(job) == "COMPLETED")
        if f"not tested {node}: runs jobs" in output:  # The job had all of it.
            assert f"passed     {node}" in self.lab.labslurm("install")
        assert "No changes" in self.lab.labslurm("install")
        return output


@pytest.fixture(scope="module")
def old(lab, tmp_path_factory):
    library = tmp_path_factory.mktemp("hardware") / "large-machine.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("large_machine.c")], check=True)
    return OldCluster(lab, library.read_bytes())


def sample(name):
    if not SAMPLES.is_dir():
        pytest.skip(f"{SAMPLES} is missing")
    return (SAMPLES / f"{name}.conf").read_text()


def test_state_in_var_spool_and_a_backup_controller(lab, old):
    """Also the spellings that old files have, and the way back."""
    old.start(
        "ClusterName=oldlab\nSlurmctldHost=head\nSlurmctldHost=b\nSlurmUser=slurm\nStateSaveLocation=/var/spool\n"
        "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n"
        f"NodeName=a,b {SHAPE} Feature=gpu:a100,mem=1t\nPartitionName=gpu+long Nodes=a,b Default=YES MaxTime=-1\n"
        'PartitionName=staff Nodes=a AllowGroups="domain users,vision"\n',
        nodes=("a", "b"),
        backup="b",
    )
    waiting = old.submit("--mem=100 --hold -C mem=1t", "true")
    lab.configure(slurm={"settings": {"SchedulerType": "sched/nonesuch"}})
    assert "the old Slurm runs as before" in lab.labslurm("install", "--adopt", "--yes", status=1)
    assert old.on("scontrol ping | grep -c UP") == "2"
    later = old.submit("--mem=100 --hold", "true")
    (lab.folder / "labslurm.yml").unlink()
    output = old.adopt()
    assert "move StateSaveLocation from /var/spool to /var/spool/slurmctld" in output
    assert "the backup controller b" in output
    lab.on("b", "! pgrep -x slurmctld")
    old.on(f"scontrol release {waiting} {later}")
    wait_until(lambda: (old.state(waiting), old.state(later)) == ("COMPLETED", "COMPLETED"))


def test_dotted_name(lab, old):
    old.start(sample("dotted-name"), nodes=("a.lab.example",))
    assert "passed     a.lab.example: sbatch" in old.adopt("--mem=100 -w a.lab.example")
    assert old.runs("-w a.lab.example")
    assert [it["id"] for it in lab.json("doctor")["findings"] if it["severity"] == "fault"] == []


def test_fast_schedule(old):
    old.start(sample("fast-schedule"))
    assert "FastSchedule=1: Slurm has long ignored it" in old.adopt()
    assert old.runs()


def test_memory_per_gpu(old):
    old.start(sample("memory-per-gpu"), cards=["t4"] * 4)
    assert old.runs("--gres=gpu:1", 4)
    old.adopt("--gres=gpu:1")
    assert old.runs("--gres=gpu:1", 4)


def test_memory_per_node(old):
    old.start(sample("memory-per-node"))
    old.adopt("")
    assert old.runs()


def test_no_default_partition(old):
    old.start(sample("no-default-partition"), nodes=("a", "b"))
    assert "a job that names no partition was refused, and will go to speech" in old.adopt("--mem=100 -p speech")
    assert "not permitted" in old.on("srun -p vision true", status=1)
    assert old.on("srun -Q hostname") == "b"


def test_node_in_no_partition(old):
    old.start(sample("node-in-no-partition"), nodes=("a", "desk"))
    old.adopt()
    assert old.runs()
    assert old.on("sinfo --all -h -o %N") == "a"
    assert "error" in old.on("srun -I5 -w desk true", status=1)


def test_two_prologs(lab, old):
    old.start(sample("two-prologs"))
    assert old.runs()
    ran = "ls /tmp/first /tmp/second 2>/dev/null; sudo rm -f /tmp/first /tmp/second"
    before = lab.on("a", ran)
    assert "Prolog=/etc/slurm/first.sh: Slurm 22.05 runs only the last" in old.adopt()
    lab.on("a", ran)
    assert old.runs()
    assert lab.on("a", ran) == before == "/tmp/second"
