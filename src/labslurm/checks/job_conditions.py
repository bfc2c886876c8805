"""What the test jobs also look at, so that passing them means that training would start."""

import re

from labslurm.facts.vitals import conf_value

LEAST_OPEN_FILES = 16384
# Test jobs are submitted under these soft limits, which no node has by chance.
_OPEN_FILES, _MEMLOCK_KB = 1000, 60
UNDER_LOW_LIMITS = ("prlimit", f"--nofile={_OPEN_FILES}:", f"--memlock={_MEMLOCK_KB * 1024}:")
SHOW_LIMITS = 'echo "limits $SLURMD_NODENAME $(ulimit -n) $(ulimit -l)"'
# A driver with neither nvidia-modprobe nor /proc/driver/nvidia has no such module.
LACKS_UVM = (
    "{ command -v nvidia-modprobe >/dev/null || [ -e /proc/driver/nvidia ]; } &&"
    " ! { [ -r /dev/nvidia-uvm ] && [ -w /dev/nvidia-uvm ]; }"
)
# CUDA too first tries nvidia-modprobe, which helps where it is setuid.
SHOW_CUDA = f"""
[ -e /dev/nvidia-uvm ] || nvidia-modprobe -u -c=0 2>/dev/null
if {LACKS_UVM}; then echo "<no-uvm>"; fi
[ -z "$ROCR_VISIBLE_DEVICES" ] || echo "<rocr>"
"""


def propagated_limits(slurm_conf: str) -> list[str]:
    """Of the limits that break training, those that Slurm copies from the login host."""
    excepted = conf_value(slurm_conf, "PropagateResourceLimitsExcept")
    named = (excepted or conf_value(slurm_conf, "PropagateResourceLimits") or "ALL").replace("RLIMIT_", "").split(",")
    return [limit for limit in ("MEMLOCK", "NOFILE") if (limit in named or "ALL" in named) != bool(excepted)]


def judge_limits(slurm_conf: str, output: str) -> str | None:
    """A limit that slurm.conf asks to have copied is for `doctor` to warn of."""
    asked = propagated_limits(slurm_conf)
    for node, files, memlock in re.findall(r"^limits (\S+) (\S+) (\S+)$", output, re.MULTILINE):
        copied = {"NOFILE": files == str(_OPEN_FILES), "MEMLOCK": memlock == str(_MEMLOCK_KB)}
        if limits := [limit for limit, is_copied in copied.items() if is_copied and limit not in asked]:
            return f"on {node} the job has the login host's {' and '.join(limits)} limit"
    return None


def judge_cuda(gres_conf: str, output: str) -> str | None:
    if "<no-uvm>" in output:
        return "the job cannot open /dev/nvidia-uvm, so CUDA would not start"
    if "<rocr>" in output and "nvidia_gpu_env" in gres_conf:
        return "the job has ROCR_VISIBLE_DEVICES, which some frameworks refuse"
    return None
