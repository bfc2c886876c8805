"""What apt would upgrade on this host, which of that can go in under running jobs, and installing it.

Written by labslurm. Nothing is ever removed. It is also sent as a remote script, so it imports no other module of ours.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

LOG = "/var/log/labslurm-update.log"
UNIT = "labslurm-apt"
REBOOT_REQUIRED = "/run/reboot-required"
# Each is matched at the start of a name, as unattended-upgrades does.
DRIVER = (".*nvidia", ".*cuda", "libcudnn", "libnccl", "libxnvctrl", "datacenter-gpu-manager", "nvlsm")
KERNEL = tuple(
    f"linux-{it}" for it in ("image", "headers", "modules", "signed", "generic", "virtual", "lowlatency", "oem")
)
# What jobs have loaded or talk to, and what restarts a service that they need.
_UNDER_JOBS = (
    *("libc6", "libc-", "(lib.*)?systemd", "(lib)?udev", "(lib)?dbus", ".*microcode", ".*firmware", "dkms", "zfs"),
    *("(lib)?munge", "(lib)?slurm", "libpmix", "libhwloc", "(lib)?openmpi", "rdma-core", ".*ibverbs", "mlnx-"),
    *("(lib)?mariadb", "slapd", "sssd", "nfs-", "rpcbind", "docker", "containerd", "runc", "netplan", "ifupdown"),
)
_KINDS = {"driver": DRIVER, "kernel": KERNEL, "system": _UNDER_JOBS}
_ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C.UTF-8"}
_APT = ("apt-get", "-q", "-oDPkg::Lock::Timeout=1800", "-oDPkg::Use-Pty=0", "-oDPkg::Options::=--force-confold")
_INSTALL = ("install", "--yes", "--only-upgrade", "--no-remove")


class AptError(Exception):
    pass


class Upgrade(NamedTuple):
    name: str
    old: str  # empty for a package that comes with another
    new: str

    @property
    def kind(self) -> str:
        return next((kind for kind, names in _KINDS.items() if re.match("|".join(names), self.name)), "other")


def parse_simulation(text: str) -> list[Upgrade]:
    return [Upgrade(*found) for found in re.findall(r"(?m)^Inst (\S+) (?:\[(\S+)\] )?\((\S+) ", text)]


def parse_kept_back(text: str) -> list[str]:
    found = re.search(r"(?m)^The following packages have been kept back:((?:\n .*)+)", text)
    return found[1].split() if found else []


def _run(*argv: str) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, **_ENVIRONMENT}
    return subprocess.run(argv, env=environment, input="", capture_output=True, errors="replace", check=False)


def _complaint(text: str) -> str:
    lines = [line for line in text.splitlines() if line.strip()]
    return "; ".join(([line for line in lines if line.startswith(("E:", "dpkg: error"))] or lines)[-3:])


def _simulate(*arguments: str) -> str:
    done = _run(*_APT, "--simulate", *arguments)
    if done.returncode != 0:
        raise AptError(_complaint(done.stderr))
    return done.stdout


def _without(waiting: list[Upgrade]) -> list[Upgrade]:
    """With those pinned, apt itself keeps back whatever depends on them."""
    with tempfile.TemporaryDirectory() as folder:
        for path in glob.glob("/etc/apt/preferences.d/*"):
            with contextlib.suppress(OSError):
                shutil.copy(path, folder)
        with open(f"{folder}/0", "w", encoding="utf-8") as pins:
            for it in waiting:
                version, priority = (it.old, 1001) if it.old else ("*", -1)
                pins.write(f"Package: {it.name}\nPin: version {version}\nPin-Priority: {priority}\n\n")
        rest = parse_simulation(_simulate(f"-oDir::Etc::PreferencesParts={folder}", "upgrade", "--with-new-pkgs"))
    # The install runs without those pins, and the administrator's own may outrank them.
    planned = parse_simulation(_simulate(*_INSTALL, *pinned(rest))) if rest else []
    return [] if any(it.kind != "other" for it in planned) else planned


def pinned(upgrades: Iterable[Upgrade]) -> list[str]:
    """New packages are left for apt to bring, so that `apt autoremove` can take an old kernel away."""
    return [f"{it.name}={it.new}" for it in upgrades if it.old]


def look() -> dict[str, Any]:
    stale = _run(*_APT, "update").stderr
    simulation = _simulate("upgrade", "--with-new-pkgs")
    every = parse_simulation(simulation)
    waiting = [it for it in every if it.kind != "other"]
    safe = _without(waiting) if waiting else every
    return {
        "safe": safe,
        "waiting": [it for it in every if it not in safe],
        "kept_back": parse_kept_back(simulation),
        "stale": [line for line in stale.splitlines() if re.match("E: |W: Failed", line)][:2],
        "needs_reboot": os.path.exists(REBOOT_REQUIRED),
    }


def outstanding(pins: list[str]) -> list[str]:
    """Something else may have installed them meanwhile, or a later version."""

    def is_older(name: str, new: str) -> bool:
        version = _run("dpkg-query", "--show", "--showformat=${Version}\n", name).stdout.partition("\n")[0]
        return bool(version) and _run("dpkg", "--compare-versions", version, "lt", new).returncode == 0

    return [pin for pin in pins if is_older(*pin.split("=", 1))]


def download(pins: list[str]) -> None:
    if wanted := outstanding(pins):
        done = _run(*_APT, *_INSTALL, "--download-only", *wanted)
        if done.returncode != 0:
            raise AptError(_complaint(done.stderr))


def finish_dpkg() -> None:
    """If it was cut off, apt refuses until it has finished."""
    while _run("systemctl", "--quiet", "is-active", UNIT).returncode == 0:
        time.sleep(1)
    if glob.glob("/var/lib/dpkg/updates/[0-9]*"):
        _as_a_service("dpkg", "--force-confold", "--configure", "--pending")


def install(pins: list[str]) -> None:
    finish_dpkg()
    if wanted := outstanding(pins):
        _as_a_service(*_APT, *_INSTALL, *wanted)


def _as_a_service(*argv: str) -> None:
    """So that dpkg goes on to its end if whoever started it is killed."""
    variables = [f"--setenv={name}={value}" for name, value in _ENVIRONMENT.items()]
    options = (f"--unit={UNIT}", "--quiet", "--wait", "--collect", f"--property=StandardOutput=append:{LOG}")
    start = os.path.getsize(LOG) if os.path.exists(LOG) else 0
    done = _run("systemd-run", *options, "--property=KillMode=process", *variables, "--", *argv)
    if done.returncode != 0:
        with contextlib.suppress(FileNotFoundError), open(LOG, "rb") as log:
            log.seek(start)
            done.stderr += log.read().decode(errors="replace")
        raise AptError(_complaint(done.stderr))


def answer(pins: list[str] | None = None, installs: bool = False) -> dict[str, Any]:
    try:
        if pins is None:
            return look()
        finish_dpkg()
        download(pins)
        if installs:
            install(pins)
    except AptError as error:
        return {"error": str(error)}
    return {"needs_reboot": os.path.exists(REBOOT_REQUIRED)}


if __name__ == "__main__":
    os.umask(0o022)
    print(json.dumps(answer(**json.loads(sys.argv[1]))))
