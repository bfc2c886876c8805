"""Faults of the hardware, of the lab's accounts and of the administrator's files. The tests run in order."""

import re

import pytest
from lab import wait_until
from old_munge import install_old_munge
from planted import CONF, DROP_IN, RESTART
from remedies import assert_well, finding, follow

from labslurm.catalog.paths import HEALTH_CHECK
from labslurm.features.health import INTERVAL_SECONDS

HOSTS = ("control", "gpu", "cpu")


def on_all(lab, script):
    for host in HOSTS:
        lab.as_root(host, script)


@pytest.mark.parametrize(
    ("id", "fault"), [("gpu-unreadable", "mismatch"), ("gpu-unreadable", "lost"), ("gpu-unhealthy", "ecc")]
)
def test_a_driver_or_a_card_that_a_reboot_mends(lab, id, fault):
    lab.sandbox("break", "gpu", fault)
    found = finding(lab, id)
    lab.sandbox("mend", "gpu")
    lab.sandbox("reboot", "gpu")
    follow(lab, found, unless="--gpu-reset|^exclude_gpus$")
    assert_well(lab)


def test_an_nvswitch_whose_fabric_manager_is_stopped(lab):
    unit = "/etc/systemd/system/nvidia-fabricmanager.service"
    lab.sandbox("break", "gpu", "nvswitch")
    lab.on("gpu", f"sudo tee {unit}", typed="[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=default.target\n")
    # Slurm may run the check at any time. The node then stays out until the next one.
    lab.as_root("gpu", f"{HEALTH_CHECK} gpu", status=1)
    assert "drained labslurm: GPU check" in lab.node("gpu")
    follow(lab, finding(lab, "gpu-no-fabric-manager"))
    wait_until(lambda: "drain" not in lab.node("gpu"), INTERVAL_SECONDS + 60)
    assert_well(lab)
    lab.sandbox("mend", "gpu")
    lab.as_root("gpu", f"systemctl disable --now nvidia-fabricmanager; rm {unit}")


def test_a_card_that_is_gone_and_then_replaced(lab):
    lab.sandbox("gpus", "gpu", "rtx3090")
    follow(lab, finding(lab, "gpu-missing"), unless="^dmesg$")
    assert_well(lab)
    lab.sandbox("gpus", "gpu", "rtx3090", "rtx3090")
    follow(lab, finding(lab, "gpu-changed"))
    assert_well(lab)


def test_a_cpu_is_added_and_then_taken_out_along_with_a_change_of_cards(lab):
    """slurmd is told of another machine, and `slurmd -C` has that from slurmd's cache."""
    told = '[Service]\nEnvironment="HWLOC_SYNTHETIC=pack:2 core:1 pu:1"\n'
    lab.on("cpu", f"sudo install -Dm 644 /dev/stdin {DROP_IN}/cpu.conf", typed=told)
    lab.as_root("cpu", RESTART)
    follow(lab, finding(lab, "topology-changed"))
    assert_well(lab)
    lab.as_root("cpu", f"rm {DROP_IN}/cpu.conf")
    lab.sandbox("gpus", "cpu", "rtx4090")
    lab.sandbox("reboot", "cpu")
    follow(lab, finding(lab, "topology-changed"))
    assert_well(lab)
    lab.sandbox("gpus", "cpu", "t4")
    lab.labslurm("refresh-gres", "cpu", "--yes")


def test_a_gpu_process_outside_slurm(lab):
    lab.as_root("gpu", "systemd-run --unit=train --uid=admin sleep 900")
    lab.sandbox("gpu-process", "gpu", lab.as_root("gpu", "systemctl show --value -p MainPID train"))
    follow(lab, finding(lab, "gpu-outside-slurm"))
    lab.as_root("gpu", "systemctl stop train")
    assert_well(lab)


def test_a_node_that_rebooted_and_waits_for_a_person(lab, configure):
    configure({"ReturnToService": 1})
    lab.labslurm("install", "--yes")
    lab.sandbox("reboot", "cpu")
    follow(lab, finding(lab, "node-rebooted"))
    configure()
    follow(lab, finding(lab, "not-applied"))
    assert_well(lab)


def test_a_munge_that_leaks_its_key(lab):
    install_old_munge(lab, "cpu")
    follow(lab, finding(lab, "munge-leaks-key"))
    assert_well(lab)


@pytest.mark.parametrize(
    ("id", "on_cpu", "elsewhere"),
    [
        ("uid-differs", "useradd --uid 2002 ada", "useradd --uid 2001 ada"),
        ("uids-differ", "useradd --uid 2011 bo", "useradd --uid 2011 cy"),
        ("gids-differ", "groupadd --gid 2022 vision", "groupadd --gid 2021 vision"),
        ("user-missing", "true", "useradd --uid 2031 dee"),
    ],
    ids=lambda value: "" if " " in value else value,
)
def test_accounts_that_do_not_agree(lab, id, on_cpu, elsewhere):
    for host in HOSTS:
        lab.as_root(host, on_cpu if host == "cpu" else elsewhere)
    follow(lab, finding(lab, id), unless="directory|import")
    assert_well(lab)


def test_a_group_that_a_partition_needs_is_deleted(lab, configure):
    configure(partitions={"main": {"default": True}, "cv": {"allow_groups": ["vision"]}})
    lab.labslurm("install", "--yes")
    on_all(lab, "groupdel vision")
    found = finding(lab, "group-unknown")
    on_all(lab, "groupadd --gid 2021 vision")
    follow(lab, found)
    assert_well(lab)


def test_a_local_account_with_the_uid_of_a_user_of_the_directory(lab, configure):
    configure(directory={"type": "managed"})
    lab.labslurm("install", "--yes")
    lab.labslurm("user", "add", "mia", typed="a long enough password\n")
    on_all(lab, "useradd --non-unique --uid $(id -u mia) eve")
    follow(lab, finding(lab, "account-collides"))
    assert_well(lab)
    configure()
    lab.labslurm("install", "--yes")


def test_a_proxy_that_has_gone(lab, configure):
    configure(proxy={"url": f"http://{lab.hosts()['control']['address']}:3128"})
    found = finding(lab, "proxy-unreachable")
    configure()
    follow(lab, found, unless="^proxy$")
    assert_well(lab)


def test_a_file_that_names_another_series(lab, configure):
    lab.configure(slurm={"version": "25.05"})
    found = finding(lab, "version-changed")
    configure()
    follow(lab, found, unless="upgrade")
    assert_well(lab)


def test_a_default_partition_that_would_move(lab, configure):
    configure(partitions={"all": {"nodes": "ALL"}})
    assert "setting-unclear" in [it["id"] for it in lab.json("plan")["findings"]]
    configure(partitions={"all": {"nodes": "ALL", "default": True}})
    assert "Warning" not in lab.labslurm("install", "--yes")
    assert_well(lab)


def test_an_sshd_whose_logins_would_keep_the_cards(lab, configure):
    configure(access={"gpus_need_job": False})
    lab.labslurm("install", "--yes")
    own = "systemd-run --unit=own-sshd -p KillMode=process /usr/sbin/sshd -D"
    lab.as_root("gpu", "sed -i.kept /pam_systemd/d /etc/pam.d/common-session")
    lab.as_root("gpu", f"systemctl stop ssh; mkdir -p /run/sshd; {own}")
    configure()
    assert "where the cards would stay open" in lab.labslurm("install", "--yes", status=1)
    lab.as_root("gpu", "mv /etc/pam.d/common-session.kept /etc/pam.d/common-session")
    lab.labslurm("install", "--yes")
    assert_well(lab)


def test_a_host_key_that_has_changed(lab):
    lab.as_root("cpu", "rm /etc/ssh/ssh_host_*; ssh-keygen -A; systemctl restart ssh")
    follow(lab, finding(lab, "host-key"))
    assert_well(lab)


def test_a_host_without_python(lab):
    lab.as_root("cpu", "apt-get -qq update; apt-get -qy remove python3-minimal")
    follow(lab, finding(lab, "python"))
    assert_well(lab)


@pytest.mark.parametrize(("id", "account"), [("login", "nobody"), ("sudo", "ada")])
def test_an_ssh_account_that_does_not_get_as_far_as_root(lab, id, account):
    lab.as_root("cpu", "install -D -o ada /home/admin/.ssh/authorized_keys /home/ada/.ssh/authorized_keys")
    right = lab.inventory.read_text()
    lab.inventory.write_text(re.sub(r"(?m)^cpu ", f"cpu ansible_user={account} ", right))
    found = finding(lab, id)
    lab.inventory.write_text(right)
    follow(lab, found, unless=" -k")
    assert_well(lab)


def test_a_host_that_is_listed_and_then_left_out(lab):
    before = lab.inventory.read_text()
    lab.inventory.write_text(f"{before}\n[compute]\nnew ansible_host={lab.hosts()['new']['address']}\n")
    follow(lab, finding(lab, "not-installed"))
    assert lab.on("control", "srun -Q -I60 -w new --mem=100M hostname") == "new"
    lab.inventory.write_text(before)
    follow(lab, finding(lab, "not-in-inventory"))
    assert_well(lab)


def test_a_cluster_that_labslurm_did_not_install(lab):
    def everywhere(script):
        on_all(lab, f"{script}; systemctl try-restart 'slurm*d.service'")

    on_all(lab, "mv /var/lib/labslurm /root/labslurm; cp -a /etc/slurm /root/slurm")
    traps = {
        "no-default-memory": f"sed -Ei 's/DefMemPer[A-Za-z]+=[0-9]+//' {CONF}",
        "no-return-to-service": f"sed -i /^ReturnToService/d {CONF}",
        "gpu-unconfined": "sed -i /^ConstrainDevices/d /etc/slurm/cgroup.conf",
        "config-differs": f"test $(hostname) != gpu || echo MaxArraySize=77 >>{CONF}",
    }
    for id, plant in traps.items():
        everywhere(plant)
        found = finding(lab, id)
        everywhere("cp -a /root/slurm /etc")
        follow(lab, found)
        assert_well(lab)
    for id, plant in (("munge-down", "systemctl stop munge"), ("slurmd-down", "systemctl stop slurmd")):
        lab.as_root("cpu", plant)
        follow(lab, finding(lab, id))
        assert_well(lab)
    on_all(lab, "mv /root/labslurm /var/lib/labslurm")
    lab.labslurm("install", "--yes")
    assert_well(lab)
