"""Sandbox hosts behave like bare servers."""

from pathlib import Path

import pytest

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_hosts_are_bare_and_have_no_way_out(lab):
    assert lab.on("gpu", "id -u; systemctl is-system-running --wait") == "1000\nrunning"
    assert lab.on("gpu", "command -v cc; ip route show default; cat /etc/resolv.conf") == ""
    lab.on("gpu", "python3 -c 'import apt'", status=1)
    assert lab.on("gpu", "getent ahostsv4 gpu").startswith("127.0.1.1")
    assert lab.on("control", "command -v nvidia-smi; ls /sys/bus/pci/devices") == ""


def test_apt_works_through_the_cache(lab):
    lab.on("control", "sudo apt-get update --error-on=any && apt-get download hello")


def test_units_with_a_dynamic_user_run(lab):
    lab.on("gpu", "sudo systemd-run --wait --property=DynamicUser=yes true")


def test_ssh_passes_on_arguments_and_the_exit_code(lab):
    assert lab.run("ssh", "--", "sh", "-c", "hostname; exit 7", status=7) == "control"


def test_whoever_called_sudo_owns_the_way_in(lab):
    assert {(lab.folder / file).stat().st_uid for file in ("hosts.ini", "id_ed25519")} == {4242}


def test_a_second_up_disturbs_nothing(lab):
    before = lab.on("gpu", BOOT_ID)
    assert lab.run("up") == lab.run("inventory") == str(lab.folder / "hosts.ini")
    assert "exists already" in lab.run("up", "--host", "other", status=2)
    assert lab.on("gpu", BOOT_ID) == before


def test_up_warns_when_hosts_cannot_reach_each_other(lab):
    route = f"unreachable {lab.hosts()['gpu']['address']}"
    lab.on("control", f"sudo ip route add {route}")
    assert "control cannot reach gpu" in lab.run("up")
    lab.on("control", f"sudo ip route delete {route}")


def test_a_reboot_keeps_the_disk_and_nothing_else(lab):
    lab.on("gpu", "touch kept /dev/shm/lost && sudo nvidia-smi && test -c /dev/nvidia1 -a -c /dev/nvidiactl")
    lab.run("reboot", "gpu")
    lab.on("gpu", "test -e kept -a ! -e /dev/shm/lost && nvidia-smi && test ! -e /dev/nvidia0")
    if Path("/proc/self/ns/time").exists():
        uptimes = [float(lab.on(host, "cat /proc/uptime").split()[0]) for host in ("gpu", "control")]
        assert uptimes[0] < uptimes[1] - 1


def test_reboot_and_poweroff_work_from_inside(lab):
    before = lab.on("gpu", BOOT_ID)
    lab.on("gpu", "sudo reboot", status=None)
    lab.wait_until(lambda: len(now := lab.on("gpu", BOOT_ID, status=None)) == len(before) and now != before)
    lab.on("gpu", "sudo poweroff", status=None)
    lab.wait_until(lambda: lab.hosts()["gpu"]["power"] == "off")
    assert "is off" in lab.run("ssh", "gpu", "--", "true", status=1)
    lab.run("start", "gpu")


def test_a_card_that_the_cgroup_denies_is_closed_and_unlisted(lab):
    lab.on("gpu", "sudo nvidia-smi")
    if Path("/sys/fs/cgroup/cgroup.controllers").exists():
        job = "sudo systemd-run -qP -p DevicePolicy=closed -p DeviceAllow=/dev/nvidia0 sh -c '{}'"
    else:
        job = (
            "sudo sh -c 'cd /sys/fs/cgroup/devices; mkdir -p job; echo c 195:1 rwm >job/devices.deny; "
            "echo $$ >job/cgroup.procs; {}'"
        )
    assert "Operation not permitted" in lab.on("gpu", job.format("cat /dev/nvidia1"), status=1)
    listed = lab.on("gpu", job.format("nvidia-smi -L"))
    assert [card["uuid"] in listed for card in lab.hosts()["gpu"]["cards"]] == [True, False]
    lab.on("control", "test ! -e /sys/fs/cgroup/devices/job")


@pytest.mark.parametrize(("fault", "status"), [("mismatch", 18), ("no-driver", 9), ("hang", 124)])
def test_a_driver_breaks_and_is_mended(lab, fault, status):
    lab.run("break", "gpu", fault)
    lab.on("gpu", "timeout 2 nvidia-smi -q -x", status=status)
    lab.on("gpu", "ls /sys/bus/pci/devices/*/driver", status=2 if fault == "no-driver" else 0)
    lab.run("mend", "gpu")
    lab.on("gpu", "nvidia-smi -q -x")


def test_a_process_shows_on_a_card(lab):
    lab.run("gpu-process", "gpu", "1")
    assert "<pid>1</pid>" in lab.on("gpu", "nvidia-smi -q -x")


def test_a_spare_gets_and_loses_cards_while_on_or_off(lab):
    lab.run("add", "spare")
    assert "spare" not in (lab.folder / "hosts.ini").read_text()
    keys = [line.split()[2] for line in (lab.folder / "known_hosts").read_text().splitlines()]
    assert len(set(keys)) == 3
    lab.run("gpus", "spare", "t4", "rtx3090")
    kept, replaced = lab.on("spare", "nvidia-smi -L").splitlines()
    lab.run("stop", "spare")
    lab.run("gpus", "spare", "t4", "rtxa6000", "--minors", "1,0")
    lab.run("start", "spare")
    listed = lab.on("spare", "sudo nvidia-smi -L")
    assert (kept in listed, replaced in listed, "A6000" in listed) == (True, False, True)
    lab.run("gpus", "spare", "none")
    assert lab.on("spare", "command -v nvidia-smi; ls /sys/bus/pci/devices; find /dev -name 'nvidia*'") == ""
