"""The scripts that are sent to a host's Python."""

import io
import json
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from labslurm.catalog.bundle import AGENT, ONHOST
from labslurm.onhost import backup_tar

from .machine import output
from .slurm import CONF

NAMES = {path.read_text(): path.stem for folder in (AGENT, ONHOST) for path in folder.glob("*.py")}


def answer(world, host, source, request="null"):
    if "BPF program" in source:
        return "user.slice/session-1.scope\n"
    return json.dumps(_answer(world, host, NAMES[source], json.loads(request)))


def _answer(world, host, name, request):
    match name, request:
        case "rehearse_apt", _:
            return {"result": output(), "update_errors": "", "busy": False}
        case "apt_upgrades", {"pins": pins, "installs": installs}:
            if host.apt_error:
                return {"error": host.apt_error}
            for upgrades in host.upgrades.values() if installs else ():
                upgrades[:] = [it for it in upgrades if f"{it[0]}={it[2]}" not in pins]
            return {"needs_reboot": False}
        case "apt_upgrades", _:
            return {**host.upgrades, "kept_back": [], "stale": [], "needs_reboot": False}
        case "quota_kernel", folders:
            disk = {"mount_point": "/", "type": "ext4", "device": "/dev/sda1", "state": host.quota_state}
            return dict.fromkeys(folders, disk)
        case "stop_accepting", _:
            return 0
        case "tap", _:
            return [None] * len(request)
        case "read_logs", _:
            return [[1.0, "slurmd", f"{host.name} started with JobCompPass=hunter2"]]
        case "find_slurm", _:
            daemons = [{"name": it, "pid": 7, "argv": [it], "service": f"{it}.service"} for it in host.active]
            files = {"slurm.conf": host.text(CONF), "gres.conf": host.text("/etc/slurm/gres.conf")}
            files["cgroup.conf"] = "ConstrainDevices=yes\n"
            return {"version": "slurm 26.05.5", "conf": CONF, "files": files, "daemons": daemons}
        case "node_jobs", {"action": "present"}:
            return {id: "ada" for id, job in enumerate(world.slurm.jobs, 1) if job in world.slurm.running(host.name)}
        case "node_jobs", {"action": "end", "ids": ids}:
            for id in ids:
                world.slurm.jobs[id - 1].state = "FAILED"
        case "backup_gather", {"folder": folder, "items": items}:
            for item in items:
                host.files |= {f"{folder}/{item['name']}{end}": it for end, it in _saved(host, item).items()}
        case "backup_tar", {"action": "pack", "folder": folder, "path": path}:
            host.files[path] = _packed({name: host.files[it] for name, it in host.under(folder).items()})
        case "backup_tar", {"action": "unpack", "folder": folder, "path": path}:
            members = backup_tar.Reader(io.BytesIO(host.files[path])).members()
            host.files |= {f"{folder}/{member.name}": b"".join(pieces) for member, pieces in members}
    return {}


def _saved(host, item):
    source = item["source"]
    match item["kind"]:
        case "file":
            return {"": host.files[source]}
        case "output":
            return {"": b"dump"}
        case "matches":
            return {f"/{Path(path).name}": content for path, content in host.files.items() if fnmatch(path, source)}
    return {f"/{name}": host.files[path] for name, path in host.under(source).items()}


def _packed(files):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            (path := Path(folder, "in", name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        backup_tar.pack(f"{folder}/in", f"{folder}/out")
        return Path(folder, "out").read_bytes()
