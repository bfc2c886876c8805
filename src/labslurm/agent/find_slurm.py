"""Describes a Slurm that labslurm did not install. It runs as a program of its own, and changes nothing."""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import shutil
import subprocess
import sys
from typing import Any

DEEPEST_INCLUDE = 5
LARGEST_FILE = 2**22


def text(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read(LARGEST_FILE)
    except OSError:
        return ""


def output(*argv: str) -> str:
    try:
        return subprocess.run(argv, capture_output=True, text=True, errors="replace", timeout=20, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""


def daemons() -> list[dict[str, Any]]:
    found = []
    for folder in glob.glob("/proc/[0-9]*"):
        name = text(folder + "/comm").strip()
        with contextlib.suppress(OSError):
            if name in ("slurmctld", "slurmd", "slurmdbd") and is_the_hosts_own(folder):
                argv = text(folder + "/cmdline").rstrip("\0").split("\0")
                named = re.search(r"\0-f\0?(/[^\0]+)", "\0".join(argv))
                variable = re.search(r"(?:^|\0)SLURM_CONF=(/[^\0]+)", text(folder + "/environ"))
                service = re.search(r"system\.slice/([^/\n]+\.service)", text(folder + "/cgroup"))
                found.append(
                    {
                        "name": name,
                        "pid": int(os.path.basename(folder)),
                        "argv": [re.sub(r" \(deleted\)$", "", os.readlink(folder + "/exe")), *argv[1:]],
                        "conf": next((match[1] for match in (named, variable) if match), None),
                        "service": service[1] if service else None,
                    }
                )
    return found


def is_the_hosts_own(folder: str) -> bool:
    """Not in a container, and not a person's: any user can give a process that name, and it would be run as root."""
    uid = os.stat(folder).st_uid
    in_unit = re.search(r":/system\.slice/slurm(ctl|db)d\.service$", text(folder + "/cgroup"), re.MULTILINE)
    is_service = uid == 0 or bool(in_unit) or output("id", "-u", "slurm") == f"{uid}\n"
    return is_service and os.readlink(folder + "/ns/pid") == os.readlink("/proc/self/ns/pid")


def built_in_conf(program: str) -> list[str]:
    """The path that it was compiled to read, which is in its main library."""
    library = re.search(r"libslurm\S* => (/\S+)", output("ldd", program))
    with open(library[1] if library else program, "rb") as file:
        return [path.decode() for path in re.findall(rb"(?<=\0)/[\w./+-]+/slurm\.conf(?=\0)", file.read())]


def with_includes(path: str, cluster: str, depth: int = 0) -> str:
    def included(match: re.Match[str]) -> str:
        pattern = os.path.join(os.path.dirname(path), match[1].replace("%c", cluster))
        return "\n".join(with_includes(each, cluster, depth + 1) for each in sorted(glob.glob(pattern))) or match[0]

    return (
        text(path) if depth > DEEPEST_INCLUDE else re.sub(r"(?im)^[ \t]*include[ \t]+([^\s#]+).*", included, text(path))
    )


def look(request: dict[str, Any]) -> dict[str, Any]:
    running = daemons()
    ours = [daemon for daemon in running if daemon["name"] != "slurmdbd"]
    installed = (shutil.which(name) for name in ("slurmctld", "slurmd", "sinfo"))
    programs = [*(daemon["argv"][0] for daemon in ours), *filter(None, installed)]
    programs = [path for path in programs if os.path.exists(path)]
    candidates = [daemon["conf"] for daemon in ours if daemon["conf"]]
    candidates += [*(built_in_conf(programs[0]) if programs else ()), *request["confs"]]
    conf = next((path for path in candidates if os.path.isfile(path)), None)
    folder = os.path.dirname(conf) if conf else request["configless_cache"]
    cluster = re.search(r"(?im)^\s*ClusterName\s*=\s*(\S+)", text(conf or ""))
    paths = {"slurm.conf": conf or "", **{name: os.path.join(folder, name) for name in ("gres.conf", "cgroup.conf")}}
    return {
        "version": output(programs[0], "-V").strip() if programs else None,
        "conf": conf,
        "files": {name: with_includes(path, cluster[1].lower() if cluster else "") for name, path in paths.items()},
        "has_spank_plugins": bool(
            re.search(r"(?m)^\s*(required|optional)\s", with_includes(folder + "/plugstack.conf", ""))
        ),
        "daemons": running,
        "config_dir_type": output("stat", "--file-system", "--format=%T", request["config_dir"] + "/").strip(),
    }


if __name__ == "__main__":
    print(json.dumps(look(json.loads(sys.argv[1]))))
