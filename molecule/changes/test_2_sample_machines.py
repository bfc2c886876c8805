"""The real slurmctld and slurmd accept what `render` writes for other people's machines.

They run beside the cluster's own, on other ports. hwloc is told each machine's shape. Memory cannot be made up, so
none has more than this one. Slurm's node_reg_mem_percent is no way round: it is dropped whenever a stale errno is set.
"""

import io
import json
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parents[3] / "shared" / "samples"
FOLDER = "/tmp/machines"
RUN = """
set -e
export SLURM_CONF=$PWD/rendered/slurm.conf
for minor in $(seq 0 15); do [ -e /dev/nvidia$minor ] || mknod /dev/nvidia$minor c 195 $minor; done
install -d -o slurm state
start() { name=$1; shift; systemd-run -q --collect --unit=sample-$name -p Delegate=yes -E SLURM_CONF "$@"; }
start controller /usr/local/sbin/slurmctld -D
until scontrol ping >/dev/null; do systemctl -q is-active sample-controller; sleep 0.1; done
while read -r node shape; do
  rm -rf spool
  start node -E "$shape" /usr/local/sbin/slurmd -D -N $node
  while scontrol show node $node | grep -q SlurmdStartTime=None; do
    systemctl -q is-active sample-node || { journalctl -u sample-node -n 8; exit 1; }
    sleep 0.05
  done
  echo "$node $(scontrol show node $node | grep -o ' State=[^ ]*')"
  systemctl stop sample-node
done < shapes
systemctl stop sample-controller
! journalctl -u sample-node -u sample-controller | grep -E 'differs from hardware|Reset CPUs|fatal'
"""


def hwloc_xml(threads_of_cores):
    """One socket whose cores differ in their number of threads, which a synthetic description cannot say."""

    def element(kind, index, first, count, inside=""):
        cpus = f"0x{(2**count - 1) << first:08x}"
        sets = f'cpuset="{cpus}" complete_cpuset="{cpus}" nodeset="0x1" complete_nodeset="0x1"'
        return f'<object type="{kind}" os_index="{index}" {sets}>{inside}</object>'

    cores, total = "", 0
    for index, count in enumerate(threads_of_cores):
        cores += element(
            "Core", index, total, count, "".join(element("PU", n, n, 1) for n in range(total, total + count))
        )
        total += count
    machine = element("Machine", 0, 0, total, element("NUMANode", 0, 0, total) + element("Package", 0, 0, total, cores))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<topology version="2.0">{machine}</topology>\n'


def shape_of(described, name, folder):
    cpus, boards, sockets, cores, threads = map(int, re.findall(r"(?:CPUs|Board\w*|Socket|Core)=(\d+)", described))
    if cpus != boards * sockets * cores * threads:
        (folder / f"{name}.xml").write_text(hwloc_xml([2] * (cpus - cores) + [1] * (2 * cores - cpus)))
        return f"HWLOC_XMLFILE={FOLDER}/{name}.xml"
    return f"HWLOC_SYNTHETIC={f'group:{boards} ' * (boards > 1)}pack:{sockets} core:{cores} pu:{threads}"


def within_real_memory(described):
    real_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
    return re.sub(r"(?<=RealMemory=)\d+", lambda claimed: str(min(int(claimed[0]), real_mb)), described)


def own_machines():
    line = "NodeName=x CPUs={} Boards={} SocketsPerBoard={} CoresPerSocket={} ThreadsPerCore={} RealMemory=64000"
    card = (
        '<gpu id="0000:{0:02x}:00.0"><product_name>{1}</product_name><uuid>GPU-{0}</uuid>'
        "<minor_number>{2}</minor_number></gpu>"
    )
    cards = "".join(card.format(n + 1, ["Tesla T4", "NVIDIA RTX A6000"][n % 3 == 1], 11 - n) for n in range(12))
    twelve = f"<nvidia_smi_log><attached_gpus>12</attached_gpus>{cards}</nvidia_smi_log>"
    return [(line.format(24, 1, 1, 16, 1), None), (line.format(32, 2, 2, 4, 2), twelve)]


def sample_machines():
    if not SAMPLES.is_dir():
        pytest.skip("no hardware samples beside the checkout")
    rows = [row.split("\t")[0].replace("\\n", "\n") for row in (SAMPLES / "slurmd-C.tsv").read_text().splitlines()[1:]]
    rows = [row for row in rows if "RealMemory=" in row]
    # The others were trimmed by their owners, or have no device files. The unit tests see them refused.
    index = [row.split("\t") for row in (SAMPLES / "nvidia-smi/index.tsv").read_text().splitlines()[1:]]
    whole = [
        row[0] for row in index if re.fullmatch(r"[\d,]+", row[7]) and not re.search("trimmed upstream|NOT", row[11])
    ]
    reports = [(SAMPLES / "nvidia-smi" / name).read_text() for name in whole]
    return list(zip(rows, reports + [None] * (len(rows) - len(reports)), strict=True))


@pytest.mark.parametrize("machines", [own_machines, sample_machines])
def test_every_machine_registers(lab, tmp_path, machines):
    named = {f"m{number}": machine for number, machine in enumerate(machines())}
    for name, (described, report) in named.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "slurmd-C.txt").write_text(within_real_memory(described))
        (tmp_path / name / "host.json").write_text(json.dumps({"address": "127.0.0.1"}))
        if report:
            (tmp_path / name / "nvidia-smi.xml").write_text(report)
    (tmp_path / "shapes").write_text("".join(f"{n} {shape_of(m[0], n, tmp_path)}\n" for n, m in named.items()))
    (tmp_path / "hosts.ini").write_text("[controller]\ncontrol\n[compute]\n" + "\n".join(named))
    settings = {
        "SlurmctldPort": 7817,
        "SlurmdPort": 7818,
        "StateSaveLocation": f"{FOLDER}/state",
        "SlurmdSpoolDir": f"{FOLDER}/spool",
        "SlurmctldPidFile": f"{FOLDER}/state/pid",
        "SlurmdPidFile": f"{FOLDER}/pid",
        **dict.fromkeys(["SlurmctldLogFile", "SlurmdLogFile", "HealthCheckProgram", "HealthCheckInterval"]),
    }
    (tmp_path / "labslurm.yml").write_text(
        json.dumps({"slurm": {"settings": settings}, "accounting": {"enabled": False}})
    )
    lab.labslurm("render", "-i", tmp_path / "hosts.ini", "--facts", tmp_path, "--out", tmp_path / "rendered")

    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        tar.add(tmp_path, ".")
    unpack = f"rm -rf {FOLDER}; mkdir {FOLDER}; tar -xC {FOLDER}; chmod 755 {FOLDER}"
    send = [lab.program, "sandbox", "ssh", "--name", lab.name, "control", "--", f"sudo sh -c '{unpack}'"]
    subprocess.run(send, input=packed.getvalue(), check=True)
    output = lab.on("control", f"cd {FOLDER} && sudo timeout 400 bash -s", typed=RUN)
    assert [line.split() for line in output.splitlines()] == [[name, "State=IDLE"] for name in named]
