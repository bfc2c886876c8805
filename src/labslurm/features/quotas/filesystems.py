"""Whether the file server's file systems can hold quotas, and what to do where they do not yet."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from pydantic import BaseModel, TypeAdapter

from labslurm.catalog.bundle import ONHOST
from labslurm.checks.finding import Finding
from labslurm.errors import LabslurmError
from labslurm.facts.text import printable
from labslurm.transport.session import Session


class Filesystem(BaseModel):
    mount_point: str
    type: str
    device: str
    state: Literal["unsupported", "off", "counting", "enforcing"]


_BY_FOLDER = TypeAdapter(dict[str, Filesystem])
_MODULE = "Check that `modprobe quota_v2` works (Ubuntu's cloud kernels need linux-modules-extra)."


def read_filesystems(session: Session, folders: Sequence[str]) -> dict[str, Filesystem]:
    source = (ONHOST / "quota_kernel.py").read_text("utf-8")
    output = session.run(session.python, "-I", "-", json.dumps(folders), stdin=source, timeout=90)
    if not output.ok:
        cause = f"{session.name}: the file systems of storage.quotas cannot be read"
        raise LabslurmError(cause, "Look on it for a hung mount or disk.", output.last_lines(3))
    return _BY_FOLDER.validate_json(output.stdout)


def check_filesystems(host: str, filesystems: Mapping[str, Filesystem]) -> Iterator[Finding]:
    first_on: dict[str, str] = {}
    for folder, it in filesystems.items():
        place = printable(it.mount_point)
        if it.state == "unsupported":
            cause = f"{folder} is on {place} ({printable(it.type)}), where labslurm cannot set quotas"
            remedy = "They need ext4 or XFS on a disk of this host. Take it out of storage.quotas."
            yield Finding("quota-unsupported", (host,), cause, remedy)
        elif (first := first_on.setdefault(it.device, folder)) != folder:
            cause = f"{first} and {folder} are on one file system, and a quota counts all of a user's files on it"
            yield Finding("quota-unsupported", (host,), cause, "Keep one of them in storage.quotas.")
        elif it.state != "enforcing":
            cause = f"{folder} has no quota yet, because {place} is mounted without, and labslurm remounts nothing"
            remedy = f"{how_to_enforce(it)} The limits then start by themselves."
            yield Finding("quota-not-enforced", (host,), cause, remedy, severity="warning")


def how_to_enforce(filesystem: Filesystem) -> str:
    place, device = printable(filesystem.mount_point), printable(filesystem.device)
    option = f"Add `usrquota` to the options of {place} in /etc/fstab"
    if filesystem.type == "xfs" and place == "/":
        return "Add `rootflags=usrquota` to the kernel's command line, and reboot at a quiet time."
    if filesystem.state == "counting":
        command = f"xfs_quota -x -c 'enable -u' {place}" if filesystem.type == "xfs" else f"quotaon -u {place}"
        package = "xfsprogs" if filesystem.type == "xfs" else "quota"
        return f"{option}, and run `{command}` (from the package {package}), which needs no unmount."
    if filesystem.type == "xfs":
        return f"{option}. At a quiet time, reboot, or unmount it and mount it again."
    if place == "/":
        return (
            f"{_MODULE} {option}. At a quiet time, run "
            "`apt-get install quota && mount -o remount / && quotacheck -cum / && quotaon -u /`."
        )
    return f"{_MODULE} {option}. At a quiet time, run `umount {place} && tune2fs -O quota {device} && mount {place}`."
