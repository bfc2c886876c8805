"""What the sampler costs on a node with 8 cards and 8 jobs."""

import os
import time
from pathlib import Path

import yaml

from benchmarks import hosts
from benchmarks.timing import ratio

CARDS = 8
SECONDS = 120
SETTINGS = {
    "idle_gpus": {"warn_minutes": 60},
    "accounting": {"enabled": False},
    # This machine may have fewer cores than jobs.
    "partitions": {"main": {"settings": {"OverSubscribe": f"FORCE:{CARDS}"}}},
}
_START_JOBS = f"""set -e
    sbatch --array=1-{CARDS} --gres=gpu:1 --mem=100M -D /tmp -o /dev/null --wrap 'sleep 3000'
    timeout 300 sh -c 'until [ $(squeue -hO admin_comment:999 | grep -c ";gpu=") = {CARDS} ]; do sleep 2; done'"""


def sampler():
    hosts.sandbox("down")
    try:
        hosts.sandbox("up", f"--host=gpu:{','.join(['a100_80gb'] * CARDS)}")
        Path(hosts.FOLDER, "labslurm.yml").write_text(yaml.safe_dump(SETTINGS))
        hosts.labslurm("install", expect="its samples reach the controller")
        hosts.sandbox("load", "gpu", 90, "--memory", 40000)
        hosts.sandbox("ssh", "--", _START_JOBS)
        daemons = [("gpu", "labslurm-sampler"), ("gpu", "slurmd"), ("control", "labslurm-collector")]
        before = [_cost(*it) for it in daemons]
        time.sleep(SECONDS)
        own, slurmd, collector = (_since(first, _cost(*it)) for first, it in zip(before, daemons, strict=True))
    finally:
        hosts.sandbox("down")
    print(f"sampler, {CARDS} cards and {CARDS} jobs, for {SECONDS} s")
    print("    ", ratio(own["percent"], "% of one core", 1))
    print("    ", ratio(own["percent"] + own["children"], "% with the simulated nvidia-smi", None))
    print("    ", ratio(own["megabytes"], "MB at most", 40))
    print("    ", ratio(own["megabytes"] / slurmd["megabytes"], "times slurmd's memory", None))
    print(f"collector: {collector['percent'] + collector['children']:.2f} % of one core with Slurm's commands", end="")
    print(f", {collector['megabytes']:.0f} MB", flush=True)


def _cost(host, unit):
    """Of a service's main process, as the kernel has counted it since it started."""
    line = f"cd /proc/$(systemctl show --value -p MainPID {unit}) && cat stat /proc/uptime && grep VmHWM status"
    stat, uptime, peak = hosts.sandbox("ssh", host, "--", line).output.splitlines()[-3:]
    user, system, *children = (int(it) / os.sysconf("SC_CLK_TCK") for it in stat.rpartition(")")[2].split()[11:15])
    return {
        "pid": stat.split()[0],
        "time": float(uptime.split()[0]),
        "own": user + system,
        "children": sum(children),
        "megabytes": int(peak.split()[1]) / 1024,
    }


def _since(first, last):
    if first["pid"] != last["pid"]:
        raise SystemExit("A service was restarted while it was measured.")
    own, children = (100 * (last[key] - first[key]) / (last["time"] - first["time"]) for key in ("own", "children"))
    return {"percent": own, "children": children, "megabytes": last["megabytes"]}
