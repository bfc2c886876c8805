"""A remote script: the scopes whose devices systemd limits, each with the NVIDIA cards in a /dev of its own."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import stat
import subprocess
from typing import Any


def limited_scopes() -> dict[str, list[str]]:
    """The DeviceAllow= lines of each."""
    show = ["systemctl", "show", "--property=Id,DevicePolicy,DeviceAllow", "*.scope"]
    scopes = {}
    for unit in subprocess.run(show, capture_output=True, text=True, check=False).stdout.split("\n\n"):
        pairs = [line.partition("=")[::2] for line in unit.splitlines()]
        allowed = [value for key, value in pairs if key == "DeviceAllow" and value]
        if allowed or dict(pairs).get("DevicePolicy", "auto") != "auto":
            scopes[dict(pairs)["Id"]] = allowed
    return scopes


def cards_of(process: str) -> dict[str, str]:
    if os.stat(f"{process}/root/dev").st_dev == os.stat("/dev").st_dev:
        return {}
    files = {os.path.basename(path): os.lstat(path) for path in glob.glob(f"{process}/root/dev/nvidia[0-9]*")}
    return {
        name: f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}"
        for name, status in files.items()
        if stat.S_ISCHR(status.st_mode)
    }


def containers() -> dict[str, Any]:
    scopes, found = limited_scopes(), {}
    for process in glob.glob("/proc/[0-9]*") if scopes else ():
        with contextlib.suppress(OSError), open(f"{process}/cgroup", errors="replace") as cgroups:
            for scope in scopes.keys() & set(cgroups.read().replace("\n", "/").split("/")):
                if cards := cards_of(process):
                    found[scope] = {"cards": cards, "allowed": scopes[scope]}
    return found


if __name__ == "__main__":
    print(json.dumps(containers()))
