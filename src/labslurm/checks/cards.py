"""Whether a node's hardware is what Slurm offers, and will stay so."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from labslurm.checks.finding import Finding
from labslurm.cluster.hardware import Hardware, count_instances, describe_change
from labslurm.facts.gpus import GpuReport
from labslurm.facts.slurm import NodeState

_HOLD_DRIVER = 'Unattended-Upgrade::Package-Blacklist {".*nvidia"; ".*cuda";};'


def check_hardware(name: str, accepted: Hardware, seen: Hardware) -> Iterator[Finding]:
    changes = describe_change(accepted, seen)
    cards = tuple(line for line in changes if line.startswith("GPU"))
    refresh = f"labslurm refresh-gres {name}"
    if len(seen.cards) < len(accepted.cards):
        remedy = f"Look in `dmesg` and reseat the card. If it is gone for good, run `{refresh} --accept-fewer-gpus`."
        cause = f"it has {len(seen.cards)} of its {len(accepted.cards)} GPUs"
        yield Finding("gpu-missing", (name,), cause, remedy, cards)
    elif (count := count_instances(seen.cards)) < count_instances(accepted.cards):
        cause = f"it has {count} of its {count_instances(accepted.cards)} MIG instances, which do not survive a reboot"
        remedy = f"Create them again there. If they are gone for good, run `{refresh} --accept-fewer-gpus`."
        yield Finding("gpu-missing", (name,), cause, remedy, cards)
    elif cards:
        yield Finding("gpu-changed", (name,), "its GPUs are not the accepted ones", f"Run `{refresh}`.", cards)
    if others := tuple(line for line in changes if line not in cards):
        cause = "its CPUs or memory are not the accepted ones"
        yield Finding("topology-changed", (name,), cause, f"If that is meant, run `{refresh}`.", others)


def check_count(state: NodeState, seen: GpuReport) -> Iterator[Finding]:
    """For a cluster without a record of its cards."""
    if (count := sum(card.gpu_count for card in seen.cards)) < (offered := sum(state.gpus.values())):
        cause = f"it has {count} GPUs, where slurm.conf has {offered}"
        remedy = "Look in `dmesg` and reseat the card, or correct slurm.conf and gres.conf."
        yield Finding("gpu-missing", (state.name,), cause, remedy)


def check_foreign_processes(name: str, owners: Collection[str]) -> Iterator[Finding]:
    if owners:
        cause = f"its GPUs are in use outside Slurm, by {', '.join(owners)}"
        remedy = "Ask them to use srun or sbatch; `nvidia-smi` there lists the processes."
        yield Finding("gpu-outside-slurm", (name,), cause, remedy, severity="warning")


def check_upgrades(name: str, packages: Collection[str], apt_config: str) -> Iterator[Finding]:
    """`apt_config` is from `apt-config dump`."""
    interval = re.search(r'^APT::Periodic::Unattended-Upgrade "(.*)";', apt_config, re.MULTILINE)
    if not interval or interval[1] == "0" or 'APT::Periodic::Enable "0";' in apt_config:
        return
    exposed = {package for package in packages if re.match("(lib)?nvidia-|libcuda1|cuda-drivers", package)}
    for pattern in re.findall(r'^Unattended-Upgrade::Package-Blacklist:: "(.+)";', apt_config, re.MULTILINE):
        with suppress(re.error):
            exposed = {package for package in exposed if not re.match(pattern, package)}
    if exposed:
        yield Finding(
            "gpu-unattended-upgrades",
            (name,),
            "unattended upgrades may replace NVIDIA's libraries under the loaded driver, which breaks new GPU jobs",
            f"Run `echo '{_HOLD_DRIVER}' | sudo tee /etc/apt/apt.conf.d/51nvidia` there.",
            (", ".join(sorted(exposed)[:4]),),
            "warning",
        )
