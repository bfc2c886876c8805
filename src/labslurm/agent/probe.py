"""Everything that a run needs to know about a host. Nothing here changes it."""

from __future__ import annotations

import contextlib
import glob
import os
import platform
import pwd
import re
import shutil
import socket
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import commands, disks, files, network
from .known_texts import without_known

DRIVER_SECONDS = 30
MIG_MINORS = "/proc/driver/nvidia-caps/mig-minors"


def probe(
    texts: list[str],
    programs: list[str],
    folders: list[str],
    accounts: list[str],
    units: list[str],
    stamps: str,
    gpus: bool,
    munge: list[str],
    known: list[str],
) -> dict[str, Any]:
    free_bytes = disks.answering(folders)
    wanted = {
        "fqdn": (["hostname", "--fqdn"], 3),
        "passwd": (["getent", "passwd", *accounts], 20),
        "group": (["getent", "group", *accounts], 20),
        "packages": (["dpkg-query", "--show", "--showformat", "${Package} ${db:Status-Status}\n"], 30),
        "ufw": (["ufw", "status"], 20),
        "munge": (munge, 30),
    }
    if gpus and shutil.which("nvidia-smi", path=commands.PATH):
        wanted["nvidia-smi"] = (["nvidia-smi", "-q", "-x"], DRIVER_SECONDS)
    with ThreadPoolExecutor(len(wanted)) as pool:
        started = {name: pool.submit(commands.run, *command) for name, command in wanted.items()}
        return {
            "hostname": socket.gethostname(),
            "machine": platform.machine(),
            "cores": len(os.sched_getaffinity(0)),
            "systemd": os.path.isdir("/run/systemd/system"),
            "addresses": network.addresses(),
            "pci": _pci_devices(),
            "texts": {path: without_known(files.text(path), known) for path in texts},
            "programs": _find_programs(programs),
            "free_bytes": free_bytes,
            "units": _unit_states(units),
            "stamped": [os.path.basename(path) for path in glob.glob(stamps + "/*")],
            "job_steps": _job_steps(),
            "outputs": {name: future.result() for name, future in started.items()},
            "mig_minors": _mig_minors(started["nvidia-smi"].result()["stdout"]) if "nvidia-smi" in started else None,
        }


def _mig_minors(listing: str) -> str | None:
    """Every recent driver has this table, of some thousand lines."""
    return files.text(MIG_MINORS) if "<current_mig>Enabled" in listing else None


def observe(
    stamps: str, paths: list[str], texts: list[str], units: list[str], known: Collection[str] = ()
) -> dict[str, Any]:
    """The state of what the roles look after."""
    return {
        "stamps": {os.path.basename(path): files.text(path) for path in glob.glob(stamps + "/*")},
        "fingerprints": files.fingerprints(paths),
        "texts": {path: without_known(files.text(path), known) for path in texts},
        "units": _unit_states(units),
    }


def processes(pids: list[int]) -> list[dict[str, str]]:
    """The owner and cgroups of each process that still exists."""
    found = []
    for pid in pids:
        with contextlib.suppress(OSError):
            owner = str(os.stat(f"/proc/{pid}").st_uid)
            with contextlib.suppress(KeyError):
                owner = pwd.getpwuid(int(owner)).pw_name
            found.append({"owner": owner, "cgroups": files.text(f"/proc/{pid}/cgroup") or ""})
    return found


def _unit_states(units: list[str]) -> str:
    properties = "Id,LoadState,ActiveState,UnitFileState,ConditionResult,ConditionTimestampMonotonic"
    return str(commands.run(["systemctl", "show", "--property", properties, *units])["stdout"]) if units else ""


def _job_steps() -> int:
    # Under cgroup v2 one slurmstepd always runs. Those of jobs have the job's id in brackets in their title.
    return sum(
        files.text(folder + "/comm") == "slurmstepd\n" and "[" in (files.text(folder + "/cmdline") or "")
        for folder in glob.glob("/proc/[0-9]*")
    )


def _pci_devices() -> list[dict[str, Any]]:
    packages = cpus_of_sockets()
    return [
        {
            "address": os.path.basename(device),
            "vendor": (files.text(device + "/vendor") or "").strip(),
            "device_class": (files.text(device + "/class") or "").strip(),
            "driver": os.path.basename(os.readlink(device + "/driver")) if os.path.islink(device + "/driver") else None,
            "near_sockets": near_sockets(device, packages),
        }
        for device in sorted(glob.glob("/sys/bus/pci/devices/*"))
    ]


def cpus_of_sockets(system: str = "/sys/devices/system") -> list[set[int]]:
    """Ordered by their first CPUs, which is how hwloc, and so Slurm, numbers sockets."""
    lists = {files.text(path) for path in glob.glob(system + "/cpu/cpu[0-9]*/topology/core_siblings_list")}
    return sorted(filter(None, map(_cpus, lists)), key=min)


def near_sockets(device: str, sockets: list[set[int]]) -> list[bool]:
    """Which processor a PCI device hangs on."""
    local = _cpus(files.text(device + "/local_cpulist"))
    return [bool(local & cpus) for cpus in sockets]


def _cpus(text: str | None) -> set[int]:
    spans = re.findall(r"(\d+)(?:-(\d+))?", text or "")
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}


def _find_programs(names: list[str]) -> list[str]:
    candidates = [os.path.join(folder, name) for folder in commands.PATH.split(":") for name in names]
    return sorted({os.path.realpath(path) for path in candidates if os.path.exists(path)})
