"""`down` leaves nothing behind, whatever happened before it."""

import os
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from labslurm.sandbox.network import bridge_name


def traces(sandbox):
    bridge = bridge_name(sandbox.name)
    found = [f"link {link.name}" for link in Path("/sys/class/net").glob(f"{bridge}*")]
    found += [f"process {pid} {name}" for pid, name in sandbox.processes().items()]
    found += [f"cgroup {group}" for group, _, _ in os.walk("/sys/fs/cgroup") if sandbox.name in group]
    found += [f"file {file}" for file in (sandbox.folder, *Path("/run/netns").glob(f"*{bridge}*")) if file.exists()]
    # Any process, in a cgroup of ours or not, that names the sandbox or holds one of its mounts.
    for file in (*Path("/proc").glob("[0-9]*/mountinfo"), *Path("/proc").glob("[0-9]*/cmdline")):
        with suppress(OSError):
            found += [str(file)] * (sandbox.name.encode() in file.read_bytes())
    return found


def assert_down_leaves_nothing(sandbox):
    assert traces(sandbox)
    sandbox.run("down")
    assert traces(sandbox) == []


def kill(sandbox, name):
    for pid, found in sandbox.processes().items():
        if found.startswith(name):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def test_down_leaves_nothing_and_spares_another_sandbox(fresh, lab):
    fresh.run("up", "--host", "a")
    assert fresh.hosts()["control"]["address"] != lab.hosts()["control"]["address"]
    # A suspended job: under cgroup v1 a frozen process does not die of SIGKILL alone.
    # The shell lets go of ssh's pipes first, since its child may be frozen before it can.
    fresh.on(
        "a",
        "sudo sh -c 'cd /sys/fs/cgroup/freezer || exit 0; mkdir job; exec >/dev/null 2>&1; sleep 999 & "
        "echo $! >job/cgroup.procs; echo FROZEN >job/freezer.state'",
    )
    assert_down_leaves_nothing(fresh)
    fresh.run("down")
    assert lab.on("gpu", "hostname") == "gpu"


MOMENTS = {
    "the folder is made": lambda sandbox: sandbox.folder.exists(),
    "the bridge is made": lambda sandbox: Path("/sys/class/net", bridge_name(sandbox.name)).exists(),
    "a host is started": lambda sandbox: (sandbox.folder / "hosts/control/boot.log").exists(),
    "a host is booting": lambda sandbox: "systemd-nspawn" in sandbox.processes().values(),
}


def kill_up(sandbox, moment):
    with sandbox.spawn("sandbox", "up", "--host", "a") as up:
        sandbox.wait_until(lambda: MOMENTS[moment](sandbox))
        up.kill()


@pytest.mark.parametrize("moment", MOMENTS)
def test_after_up_is_killed(fresh, moment):
    kill_up(fresh, moment)
    assert_down_leaves_nothing(fresh)


def test_up_finishes_an_up_that_was_killed(fresh):
    kill_up(fresh, "the bridge is made")
    fresh.run("up", "--host", "a")
    assert fresh.on("a", "hostname") == "a"


def test_up_brings_the_hosts_back_after_the_machine_lost_power(fresh):
    fresh.run("up", "--host", "a")
    fresh.on("a", "touch kept")
    kill(fresh, "")
    fresh.wait_until(lambda: not fresh.processes())
    subprocess.run(["ip", "link", "delete", bridge_name(fresh.name)], check=True)
    fresh.run("up")
    fresh.on("a", "test -e kept")


def test_after_nspawn_is_killed(fresh):
    fresh.run("up", "--host", "a")
    kill(fresh, "systemd-nspawn")
    fresh.wait_until(lambda: {host["power"] for host in fresh.hosts().values()} == {"off"})
    fresh.run("start", "a")
    assert fresh.on("a", "hostname") == "a"
    assert_down_leaves_nothing(fresh)


def test_after_every_supervisor_is_killed_and_the_files_are_lost(fresh):
    fresh.run("up", "--host", "a")
    kill(fresh, "python")
    kill(fresh, "systemd-nspawn")
    subprocess.run(["rm", "-rf", fresh.folder], check=True)
    assert_down_leaves_nothing(fresh)


def test_after_the_state_file_is_damaged(fresh):
    fresh.run("up", "--host", "a")
    (fresh.folder / "state.json").write_text("{")
    assert "sandbox down" in fresh.run("list", status=1)
    assert_down_leaves_nothing(fresh)
