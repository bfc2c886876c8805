"""The real slurmctld and a real slurmd for each of some large machines, with the files that `render` writes for them.

They run on the controller beside the cluster's own, on other ports. hwloc is told each machine's shape, so jobs are
scheduled as they would be there. They are not confined, since those cores and that memory do not exist.
"""

import io
import json
import re
import subprocess
import tarfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from lab import wait_until

from labslurm.cluster.share_partitions import retired_partitions
from labslurm.render.slurm import with_partitions

FOLDER = "/tmp/big-machines"
START = f"""
set -e
cd {FOLDER}
export SLURM_CONF=$PWD/rendered/slurm.conf
for minor in $(seq 0 15); do [ -e /dev/nvidia$minor ] || mknod /dev/nvidia$minor c 195 $minor; done
install -d -o slurm state
# A unit lasts as long as its jobs do, so each start has names of its own.
start() {{ systemd-run -q --collect -p Delegate=yes -p KillMode=process -E SLURM_CONF --unit=big-$$-"$@"; }}
start controller /usr/local/sbin/slurmctld -D
until scontrol ping >/dev/null; do systemctl -q is-active big-$$-controller; sleep 0.1; done
while read -r node shape; do start $node -E "HWLOC_SYNTHETIC=$shape" /usr/local/sbin/slurmd -D -N $node; done <shapes
"""
STOP = "sudo systemctl stop 'big-*'"


@dataclass(frozen=True)
class Machine:
    sockets: int
    cores: int  # of each socket, with two threads each
    memory_gb: int
    # Each card's product, its gigabytes, and its socket or None.
    cards: list[tuple[str, int, int | None]] = field(default_factory=list)

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        shape = f"Boards=1 SocketsPerBoard={self.sockets} CoresPerSocket={self.cores} ThreadsPerCore=2"
        cpus, memory = self.sockets * self.cores * 2, self.memory_gb * 1000
        (folder / "slurmd-C.txt").write_text(f"NodeName=x CPUs={cpus} {shape} RealMemory={memory}")
        (folder / "host.json").write_text(json.dumps({"address": "127.0.0.1"}))
        xml, bus = "", []
        for minor, (product, gigabytes, socket) in enumerate(self.cards):
            address = f"0000:{minor + 1:02x}:00.0"
            xml += (
                f'<gpu id="{address}"><product_name>{product}</product_name><uuid>GPU-{minor}</uuid><minor_number>'
                f"{minor}</minor_number><fb_memory_usage><total>{gigabytes * 1024} MiB</total></fb_memory_usage></gpu>"
            )
            device = {"address": address, "vendor": "0x10de", "device_class": "0x030200", "driver": "nvidia"}
            bus.append({**device, "near_sockets": [socket in (None, each) for each in range(self.sockets)]})
        if self.cards:
            attached = f"<attached_gpus>{len(self.cards)}</attached_gpus>"
            (folder / "nvidia-smi.xml").write_text(f"<nvidia_smi_log>{attached}{xml}</nvidia_smi_log>")
            (folder / "pci.json").write_text(json.dumps(bus))


@dataclass(frozen=True)
class Given:
    node: str
    cpus: set[int]
    memory_mb: int
    cards: set[int]


class BigCluster:
    def __init__(self, lab, folder, machines):
        self.lab, self.folder, self.machines = lab, folder, machines

    def on(self, line, **options):
        return self.lab.on("control", f"export SLURM_CONF={FOLDER}/rendered/slurm.conf; {line}", **options)

    def start(self, retired=(), **config):
        """Also under running jobs, with other settings. `retired` are the share partitions that a record would keep."""
        for name, machine in self.machines.items():
            machine.save(self.folder / name)
        shapes = (f"{name} pack:{it.sockets} core:{it.cores} pu:2\n" for name, it in self.machines.items())
        (self.folder / "shapes").write_text("".join(shapes))
        (self.folder / "hosts.ini").write_text("[controller]\ncontrol\n[compute]\n" + "\n".join(self.machines))
        settings = {
            "SlurmctldPort": 7917,
            # For the memory. Slurm drops node_reg_mem_percent whenever a stale errno is set.
            "SlurmdParameters": "config_overrides",
            "StateSaveLocation": f"{FOLDER}/state",
            "SlurmdSpoolDir": f"{FOLDER}/spool-%n",
            "SlurmctldPidFile": f"{FOLDER}/state/pid",
            "SlurmdPidFile": f"{FOLDER}/pid-%n",
            "ProctrackType": "proctrack/linuxproc",
            "TaskPlugin": "task/none",
            "SchedulerParameters": "batch_sched_delay=0,bf_interval=1",
            **dict.fromkeys(["SlurmctldLogFile", "SlurmdLogFile", "HealthCheckProgram", "HealthCheckInterval"]),
            **dict.fromkeys(["Prolog", "Epilog", "PrologFlags", "JobAcctGatherType"]),
        }
        version = re.search(r"\d+\.\d+", self.lab.on("control", "sinfo --version"))[0]
        config |= {
            "slurm": {"version": version, "settings": settings},
            "accounting": {"enabled": False, "sampling": False},
        }
        (self.folder / "labslurm.yml").write_text(json.dumps(config))
        inputs = ("-i", self.folder / "hosts.ini", "--facts", self.folder)
        self.lab.labslurm("render", *inputs, "--out", self.folder / "rendered")
        # All have one address, and each differs from the others, so it has a line of its own.
        conf, ports = self.folder / "rendered/slurm.conf", count(7918)
        text = re.sub(r"(?m)^NodeName=\S+", lambda name: f"{name[0]} Port={next(ports)}", conf.read_text())
        conf.write_text(with_partitions(text, retired_partitions(retired, ())))
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as tar:
            tar.add(self.folder, ".")
        unpack = f"{STOP}; sudo sh -c 'mkdir -p {FOLDER}; tar -xC {FOLDER}; chmod 755 {FOLDER}'"
        send = [self.lab.program, "sandbox", "ssh", "--name", self.lab.name, "control", "--", unpack]
        subprocess.run(send, input=packed.getvalue(), check=True)
        self.lab.on("control", "sudo bash -s", typed=START)
        wait_until(lambda: "SlurmdStartTime=None" not in self.on("scontrol show nodes"))
        reasons = self.on("sinfo -hR -o '%N %T %E'")
        assert reasons == "", reasons

    def submit(self, options):
        """The job's id, or None if Slurm says that no node could ever run it."""
        answer = self.on(f"sbatch --parsable -D /tmp -o /dev/null {options} --wrap 'exec sleep 900'", status=None)
        assert answer.isdigit() or "configuration is not available" in answer, answer
        return answer if answer.isdigit() else None

    def run(self, options):
        job = self.submit(options)
        assert job, f"refused: {options}"
        return self.given(job)

    def given(self, job):
        """What the job has on its first node, once it runs."""
        pattern = r" Nodes=(\S+) CPU_IDs=(\S+) Mem=(\d+) GRES=(?:\S*IDX:([\d,-]+))?"
        found = wait_until(lambda: re.search(pattern, self.on(f"scontrol -d show job {job}")), pause=0.2)
        return Given(found[1], _numbers(found[2]), int(found[3]), _numbers(found[4] or ""))

    def clear(self):
        self.on("scancel --me; while squeue -h | grep -q .; do sleep 0.2; done")


def _numbers(text):
    return {n for low, high in re.findall(r"(\d+)(?:-(\d+))?", text) for n in range(int(low), int(high or low) + 1)}


@contextmanager
def big_cluster(lab, folder, machines, **config):
    cluster = BigCluster(lab, folder, machines)
    try:
        cluster.start(**config)
        yield cluster
    finally:
        cluster.on("timeout 20 sh -c 'scancel --me; while squeue -h | grep -q .; do sleep 0.2; done'", status=None)
        lab.on("control", f"{STOP}; sudo rm -rf {FOLDER} /dev/nvidia[0-9]*")
