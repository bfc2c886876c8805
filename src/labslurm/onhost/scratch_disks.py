"""Tells blank disks from the others, and makes one file system of blank ones.

look PATH            describe the folder and the disks as JSON, and change nothing
make PATH SERIAL...  stripe and format these disks, and mount them there
"""

from __future__ import annotations

import glob
import json
import os
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

# Written before the first disk is touched and removed after the mount, so that a run that was cut off knows its own.
UNFINISHED = Path("/var/lib/labslurm/scratch-unfinished.json")
FSTAB = Path("/etc/fstab")
ARRAY = "/dev/md/labslurm-scratch"
JOBS = "labslurm-jobs"


class Refusal(Exception):
    pass


def run(*argv: str) -> str:
    done = subprocess.run(argv, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode != 0:
        raise Refusal(f"`{' '.join(argv)}` failed: {done.stderr.strip()}")
    return done.stdout


def signatures(device: str) -> list[str]:
    """Every one that libblkid knows. Unlike blkid, wipefs lists rival ones, and fails if it cannot read."""
    return run("wipefs", "--no-act", "--noheadings", "--output=TYPE", device).split()


def mount_points(device: dict[str, Any]) -> list[str]:
    below = [point for child in device.get("children", ()) for point in mount_points(child)]
    return [point for point in (device["mountpoint"], *below) if point]


def why_not_blank(disk: dict[str, Any]) -> str | None:
    if points := mount_points(disk):
        return f"it is mounted at {points[0]}"
    if disk.get("children") or glob.glob(f"/sys/class/block/{os.path.basename(disk['name'])}/holders/*"):
        return "it has partitions, or is part of another device"
    if disk["ro"]:
        return "it is read-only"
    try:
        # The kernel refuses this for a disk that anything has claimed, also in another namespace.
        os.close(os.open(disk["name"], os.O_RDONLY | os.O_EXCL))
        found = signatures(disk["name"])
    except (OSError, Refusal):
        return "it is in use, or cannot be read"
    return f"it has a signature of {found[0]}" if found else None


def disks() -> list[dict[str, Any]]:
    listing = run("lsblk", "--json", "--bytes", "--paths", "--output=NAME,TYPE,SERIAL,MODEL,SIZE,RO,MOUNTPOINT")
    return judge(json.loads(listing or "{}").get("blockdevices", []))


def judge(devices: list[dict[str, Any]]) -> list[dict[str, Any]]:
    whole = [disk for disk in devices if disk["type"] == "disk" and disk["size"] and (disk["serial"] or "").strip()]
    serials = [disk["serial"].strip() for disk in whole]
    return [
        {
            "device": disk["name"],
            "serial": serial,
            "model": (disk["model"] or "").strip(),
            "size": int(disk["size"]),
            "mounted_at": mount_points(disk),
            "objection": "another device has the same serial" if serials.count(serial) > 1 else why_not_blank(disk),
        }
        for disk, serial in zip(whole, serials)
    ]


def in_fstab(path: str) -> bool:
    rows = [line.split() for line in FSTAB.read_text(errors="replace").splitlines()] if FSTAB.exists() else []
    return any(len(row) > 1 and not row[0].startswith("#") and row[1].rstrip("/") == path for row in rows)


def is_mounted(path: str) -> bool:
    return any(line.split()[1] == path for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines())


def is_taken(path: str) -> bool:
    """Whether a mount there would hide anything but jobs' own folders."""
    if is_mounted(path) or in_fstab(path) or os.path.realpath(path) != path:
        return True
    return os.path.exists(path) and (not os.path.isdir(path) or bool(set(os.listdir(path)) - {JOBS}))


def unfinished(path: str) -> dict[str, Any] | None:
    work = json.loads(UNFINISHED.read_text()) if UNFINISHED.exists() else None
    return work if work and work["path"] == path else None


def look(path: str) -> dict[str, Any]:
    return {
        "taken": is_taken(path),
        "mounted": is_mounted(os.path.realpath(path)),
        "in_fstab": in_fstab(path),
        "unfinished": (unfinished(path) or {}).get("serials", []),
        "disks": disks(),
    }


def tag(device: str, name: str) -> str:
    argv = ["blkid", "--probe", "--output=value", f"--match-tag={name}", device]
    return subprocess.run(argv, capture_output=True, text=True).stdout.strip()


def chosen(serials: list[str], own_uuid: str) -> list[dict[str, Any]]:
    """The disks with these serials. Each is blank, or bears the id that this very piece of work gave it."""
    present = {disk["serial"]: disk for disk in disks()}
    for serial in serials:
        if serial not in present:
            raise Refusal(f"no disk has the serial {serial}")
        if present[serial]["objection"] and tag(present[serial]["device"], "UUID") != own_uuid:
            raise Refusal(f"{serial} is not formatted, because {present[serial]['objection']}")
    return [present[serial] for serial in serials]


def stripe(members: list[dict[str, Any]], identity: str) -> str:
    devices, digits = [disk["device"] for disk in members], identity.replace("-", "")
    if running := glob.glob("/dev/disk/by-id/md-uuid-" + ":".join(digits[at : at + 8] for at in range(0, 32, 8))):
        return running[0]
    if all(disk["objection"] for disk in members):
        run("mdadm", "--assemble", ARRAY, f"--uuid={digits}", *devices)
    else:
        shape = ["--level=0", f"--raid-devices={len(devices)}", "--metadata=1.2", f"--uuid={digits}"]
        run("mdadm", "--create", ARRAY, "--run", *shape, *devices)
    run("udevadm", "settle")  # On a busy host, udev makes that name after mdadm has stopped waiting for it.
    return ARRAY


def make(path: str, serials: list[str]) -> None:
    work = unfinished(path)
    if work is None or work["serials"] != serials:
        if is_mounted(path) and all(path in disk["mounted_at"] for disk in disks() if disk["serial"] in serials):
            return
        work = {"path": path, "serials": serials, "array": str(uuid.uuid4()), "files": str(uuid.uuid4())}
    # systemd gives up on a disk after 90 s, which a slow controller or a busy boot can exceed.
    options = "defaults,noatime,nosuid,nodev,nofail,x-systemd.device-timeout=15min"
    line = f"UUID={work['files']} {path} ext4 {options} 0 2\n"
    fstab = FSTAB.read_bytes() if FSTAB.exists() else b""
    if line.encode() not in fstab and is_taken(path):
        raise Refusal(f"{path} exists already, and is used as it is")
    members = chosen(serials, work["array" if len(serials) > 1 else "files"])
    UNFINISHED.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write(UNFINISHED, json.dumps(work).encode())
    device = stripe(members, work["array"]) if len(members) > 1 else members[0]["device"]
    if tag(device, "UUID") != work["files"]:
        if found := signatures(device):
            raise Refusal(f"{device} is not formatted, because it has a signature of {found[0]}")
        run("mkfs.ext4", "-q", "-m", "0", "-L", "scratch", "-U", work["files"], device)
    if line.encode() not in fstab:
        write(FSTAB, fstab + (b"\n" if fstab and not fstab.endswith(b"\n") else b"") + line.encode())
    os.makedirs(path, exist_ok=True)
    run("udevadm", "settle")
    run("systemctl", "daemon-reload")
    if not is_mounted(path):
        run("mount", device, path, "--options=noatime,nosuid,nodev")
    os.chmod(path, 0o1777)
    UNFINISHED.unlink()
    print("mounted", path)


def write(path: Path, content: bytes) -> None:
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    with partial.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


if __name__ == "__main__":
    os.umask(0o022)
    try:
        if sys.argv[1] == "look":
            print(json.dumps(look(sys.argv[2])))
        else:
            make(sys.argv[2], sys.argv[3:])
    except Refusal as error:
        sys.exit(str(error))
