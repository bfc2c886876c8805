"""Limits that cannot be had on these hosts, and a kernel without its module. The tests run in order."""

import pytest
from local_repository import OFFER
from remedies import assert_well, finding, follow

KERNEL = "99.0"
# It only notes the module, where the real one would have built it from that kernel's headers.
DKMS = """#!/bin/sh
[ "$1 $2" = "autoinstall -k" ] && dpkg -s linux-headers-$3 && echo updates/dkms/nvidia.ko: >/lib/modules/$3/modules.dep
"""


def test_a_new_kernel_without_its_module(lab):
    for name, script in {"offer": OFFER, "dkms": DKMS}.items():
        lab.on("gpu", f"sudo install /dev/stdin /usr/local/sbin/{name}", typed=script)
    lab.as_root("gpu", f"offer linux-headers-{KERNEL} 1; apt-get -qq update; mkdir -p /lib/modules/{KERNEL}")
    lab.as_root("gpu", f"touch /boot/vmlinuz-{KERNEL} /lib/modules/{KERNEL}/modules.dep")
    follow(lab, finding(lab, "kernel-without-driver"))
    assert finding(lab, "reboot-needed")["evidence"] == [f"for the kernel {KERNEL}"]
    lab.as_root("gpu", f"rm /boot/vmlinuz-{KERNEL} /etc/apt/sources.list.d/lab.list")
    assert_well(lab)


def test_login_limits_under_cgroup_v1(lab, configure):
    configure(login={"limits": True})
    lab.labslurm("install", "--yes")
    if lab.on("control", "cat /sys/fs/cgroup/cgroup.controllers", status=None).count("memory"):
        pytest.skip("these hosts have cgroup v2")
    assert "`login: {limits: false}`" in finding(lab, "login-not-limited")["remedy"]
    configure(login={"limits": False})
    lab.labslurm("install", "--yes")
    assert_well(lab)


def test_a_quota_where_there_can_be_none_is_refused_before_any_change(lab, configure):
    configure(storage={"quotas": {"/home": "1G"}})
    said = lab.labslurm("install", "--yes", status=1)
    assert "where labslurm cannot set quotas" in said
    assert "Take it out of storage.quotas" in said
    configure(login={"limits": False})
    assert_well(lab)
