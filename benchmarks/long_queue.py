"""`lab gpus` and `lab why` with a long queue, against a plain squeue and Python's start-up on the same host."""

import json
import shlex

from benchmarks.hosts import bare_hosts, labslurm, sandbox
from benchmarks.timing import ratio

JOBS, RUNS, TARGET = 2000, 31, 3
# Of several shapes, and no array, which Slurm would keep as one record.
_FILL = f"""set -e; for n in $(seq {JOBS}); do
    sbatch --parsable -o /dev/null --gres=gpu:$((n % 2 + 1)) --mem=$((100 + n % 7))M -t $((60 + n % 50)) \
        --wrap 'sleep 3000'
done | tail -1"""
# It runs on the host, so that SSH is not timed. The commands take turns, and so meet the same load.
_TIME = """
import json, statistics, subprocess, sys, time
commands, runs = json.loads(sys.argv[1]), int(sys.argv[2])
samples = {name: [] for name in commands}
for _ in range(runs):
    for name, (argv, expected) in commands.items():
        started = time.perf_counter()
        printed = subprocess.run(argv, stdout=subprocess.PIPE, check=True).stdout
        samples[name].append(time.perf_counter() - started)
        assert expected.encode() in printed, printed
print(json.dumps({name: statistics.median(seconds) for name, seconds in samples.items()}))
"""


def long_queue():
    with bare_hosts(3):
        labslurm("install", expect="sbatch as admin")
        time_commands(sandbox("ssh", "--", _FILL).output.split()[-1])


def time_commands(last_job):
    commands = {
        "squeue": (["squeue"], last_job),
        "python": (["python3", "-c", "pass"], ""),
        "lab gpus": (["lab", "gpus"], "admin holds"),
        "lab why": (["lab", "why", last_job], "ahead of it"),
    }
    line = shlex.join(["python3", "-c", _TIME, json.dumps(commands), str(RUNS)])
    seconds = json.loads(sandbox("ssh", "--", line).output.splitlines()[-1])
    baseline = seconds["squeue"] + seconds["python"]
    for name, took in seconds.items():
        verdict = f"  {ratio(took / baseline, 'x (squeue + python)', TARGET)}" if name.startswith("lab") else ""
        print(f"{f'{name}, {JOBS} jobs':<38}{took:7.3f} s{verdict}", flush=True)
