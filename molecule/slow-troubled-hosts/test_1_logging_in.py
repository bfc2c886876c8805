"""Troubles on the way to a first install. The tests run in order."""

import time

from following import Followed

BANNER = "Idle sessions are timed out. Permission denied (to strangers).\\n{ok}"
PROFILE = r"""
echo '{"id": 0, "failed": true}'; echo '[motd] quota: 98%'; echo 'No route to host' >&2
printf '\033[1mWelcome\033[0m caf\351\n{unfinished'
"""


def test_a_hung_home_and_a_profile_that_waits_for_input(lab, troubles):
    with (
        troubles.hung_mount("gpu", "/home/admin"),
        troubles.during("control", "sed -i '1i read answer' ~admin/.bashrc", "sed -i 1d ~admin/.bashrc"),
    ):
        output = lab.labslurm("install", status=1)
    assert "control: the login has hung for 55 s" in output
    assert "gpu: it took the connection, but the login has hung for 30 s" in output


def test_a_banner_a_noisy_profile_and_an_apt_lock_that_is_let_go(lab, troubles):
    """The node is reached as root from here on, for without sudo Ansible has no time limit of its own."""
    troubles.console("gpu", "cp -r ~admin/.ssh /root")
    lab.inventory.write_text(lab.inventory.read_text().replace("\ngpu ", "\ngpu ansible_user=root "))
    for host in ("control", "gpu"):
        troubles.give_small_disks(host)
        troubles.console(host, f"cat >/etc/noise <<'END'{PROFILE}END\nsed -i '1i . /etc/noise' /etc/bash.bashrc")
        troubles.console(
            host, f"printf '{BANNER}' >/etc/banner; echo Banner /etc/banner >/etc/ssh/sshd_config.d/b.conf"
        )
        troubles.console(host, "systemctl reload ssh")
    with troubles.held_lock("gpu", "/var/lib/dpkg/lock-frontend"):
        run = Followed(lab, "install")
        assert run.pause_in("Preparing hosts", r"^TASK \[packages : Install"), run.output
        run.go_on()
        time.sleep(20)
        assert troubles.console("gpu", "test ! -e /usr/sbin/munged") == ""
    assert run.wait() == 0, run.output
    assert "passed     gpu: sbatch as admin" in run.output
    assert "No changes" in lab.labslurm("install")
    for host in ("control", "gpu"):
        troubles.console(host, "sed -i 1d /etc/bash.bashrc; rm /etc/ssh/sshd_config.d/b.conf; systemctl reload ssh")
