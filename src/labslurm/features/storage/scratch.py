"""A node's scratch folder, and which of its disks become that."""

from collections.abc import Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.config.workspace import Scratch
from labslurm.features.storage.seen import Disk, ScratchSpace
from labslurm.plan.job_scripts import DISPATCH
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section

SETTINGS = Section(
    "Scratch: a private folder for each job",
    DISPATCH,
    {"TaskProlog": "It sets TMPDIR, and runs the scripts in /etc/slurm/task-prolog.d."},
)
_SCRIPTS = tuple(f"/etc/slurm/{it}labslurm-scratch" for it in ("prolog.d/", "epilog.d/", "task-prolog.d/00-"))


def to_format(scratch: Scratch, space: ScratchSpace) -> list[str]:
    if space.unfinished and set(space.unfinished) <= set(scratch.format):
        return list(space.unfinished)
    blank = [disk.serial for disk in space.disks if disk.serial in scratch.format and not disk.objection]
    return [] if space.taken else sorted(blank)


def packages(scratch: Scratch, space: ScratchSpace) -> list[str]:
    """By the disks that are named and not by those that are blank, so that formatting them leaves this as it is."""
    named = [disk for disk in space.disks if disk.serial in scratch.format]
    return ["e2fsprogs", "mdadm"][: len(named)]


def format_task(host: str, scratch: Scratch, serials: list[str]) -> Task:
    return Task(
        host,
        "scratch_disks",
        {"scratch_disks_path": scratch.path, "scratch_disks_serials": serials},
        fault=f"formats {', '.join(serials)} as {scratch.path}",
        needs_empty_node=True,
        needs_test=True,
    )


def folders_task(host: str, scratch: Scratch | None) -> Task:
    if scratch is None:
        # Tasks fail without their prolog, so the scripts go only once slurmd has stopped asking for them.
        return Task(host, "job_folders", {"job_folders_path": ""}, watched=_SCRIPTS, stage="started", undoes=True)
    return Task(host, "job_folders", {"job_folders_path": scratch.path}, watched=_SCRIPTS, needs_test=True)


def check_disks(scratch: Scratch, spaces: Mapping[str, ScratchSpace], all_seen: bool) -> Iterator[Finding]:
    """Only warnings: a disk that cannot be used is passed over."""
    for host, space in spaces.items():
        for id, cause, remedy in _remarks(scratch, space):
            yield Finding(id, (host,), cause, remedy, severity="warning")
    present = {disk.serial for space in spaces.values() for disk in space.disks}
    if all_seen and (unknown := [serial for serial in scratch.format if serial not in present]):
        cause = f"no node has a disk with the serial {', '.join(unknown)}"
        yield Finding("disk-unknown", (), cause, "Correct storage.scratch.format.", severity="warning")


def _remarks(scratch: Scratch, space: ScratchSpace) -> Iterator[tuple[str, str, str]]:
    formatting, path = to_format(scratch, space), scratch.path
    for disk in space.disks:
        if disk.serial in scratch.format and disk.serial not in formatting and path not in disk.mounted_at:
            why = disk.objection or f"{path} exists already, and is used as it is"
            remedy = "Take it out of storage.scratch.format."
            yield "disk-kept", f"{_describe(disk)} is not formatted, because {why}", remedy
    if blank := [disk for disk in space.disks if not disk.objection and disk.serial not in scratch.format]:
        remedy = f"They stay blank, as {path} exists already."
        if not space.taken:
            remedy = f"To make {path} of them, list their serials under storage.scratch.format."
        yield "disks-blank", f"blank disks: {', '.join(map(_describe, blank))}", remedy
    if space.in_fstab and not space.mounted and not formatting:
        cause = f"/etc/fstab lists {path}, but it is not mounted, and slurmd waits for it"
        yield "not-mounted", cause, f"Run `mount {path}` there, or take it out of /etc/fstab."


def _describe(disk: Disk) -> str:
    details = (disk.device, disk.model, f"{disk.size / 1e9:.1f} GB")
    return f"{disk.serial} ({', '.join(filter(None, details))})"
