"""Every process of a sandbox lives in a cgroup named after it, so all can be found with no other record."""

import os
import signal
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from labslurm.errors import LabslurmError
from labslurm.sandbox.system import wait_until

ROOT = Path("/sys/fs/cgroup")


def is_unified() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def own() -> list[Path]:
    """This process's cgroup in each hierarchy."""
    return locate(Path("/proc/self/cgroup").read_text(), Path("/proc/self/mountinfo").read_text())


def locate(memberships: str, mountinfo: str) -> list[Path]:
    mounts = [line.split() for line in mountinfo.splitlines() if " - cgroup" in line]
    groups = []
    for line in memberships.splitlines():
        _, controllers, path = line.split(":", 2)
        for _, _, _, mounted_part, mount_point, *_, kind, _, options in mounts:
            matches = set(controllers.split(",")) <= set(options.split(",")) if controllers else kind == "cgroup2"
            if matches and Path(mount_point).is_relative_to(ROOT) and Path(path).is_relative_to(mounted_part):
                groups.append(mount_point / Path(path).relative_to(mounted_part))
                break
    return groups


def create(parents: Iterable[Path], name: str) -> list[Path]:
    groups = []
    for parent in parents:
        group = parent / name
        try:
            group.mkdir(exist_ok=True)
            # A new v1 cpuset is empty, and takes no process until it is filled.
            if (group / "cpuset.effective_cpus").exists():
                for setting in ("cpuset.cpus", "cpuset.mems"):
                    (group / setting).write_text((parent / setting).read_text())
        except OSError as error:
            raise LabslurmError(
                f"The cgroup {group} could not be made: {error.strerror}.",
                "Run the sandbox on a real or virtual machine, where root may write to /sys/fs/cgroup.",
            ) from None
        groups.append(group)
    return groups


def join(groups: Iterable[Path]) -> None:
    for group in groups:
        (group / "cgroup.procs").write_text(str(os.getpid()))


def pass_controllers_down(group: Path) -> None:
    """Under v2 only. The group must hold no process of its own."""
    for controller in (group / "cgroup.controllers").read_text().split():
        (group / "cgroup.subtree_control").write_text(f"+{controller}")


def find(prefix: str) -> list[Path]:
    """The topmost cgroups, in any hierarchy, whose name is `prefix` or continues it after a dot."""
    found = []
    for parent, children, _ in os.walk(ROOT):
        matching = [child for child in children if f"{child}.".startswith(f"{prefix}.")]
        found += [Path(parent, child) for child in matching]
        children[:] = [child for child in children if child not in matching and not child.endswith(".boot")]
    return found


def processes(groups: Iterable[Path]) -> set[int]:
    pids: set[int] = set()
    for group in _deepest_first(groups):
        with suppress(OSError):  # Groups come and go while a host runs.
            pids.update(map(int, (group / "cgroup.procs").read_text().split()))
    # A process outside our PID namespace is listed as 0, which to kill() would mean ourselves.
    return pids - {0}


def destroy(groups: list[Path]) -> None:
    """Kill everything in these cgroups and remove them."""

    def attempt() -> bool:
        for pid in processes(groups):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for group in _deepest_first(groups):
            # A process frozen under v1, such as a suspended job, dies only once it is thawed.
            if (group / "freezer.state").exists():
                with suppress(OSError):
                    (group / "freezer.state").write_text("THAWED")
            with suppress(OSError):
                group.rmdir()
        return not any(group.exists() for group in groups)

    if not wait_until(attempt, seconds=60):
        raise LabslurmError(
            "Some of the sandbox's processes do not die.",
            "See what they wait for in /proc/PID/stack, then run the same command again.",
            [f"PID {pid}" for pid in sorted(processes(groups))[:8]],
        )


def _deepest_first(groups: Iterable[Path]) -> list[Path]:
    return [Path(folder) for group in groups for folder, _, _ in os.walk(group, topdown=False)]
