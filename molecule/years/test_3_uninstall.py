"""The cluster is uninstalled, and installed again on what was kept."""

import os
import signal

import pytest
import yaml
from lab import wait_until

HOSTS = ("control", "a")
UNINSTALL = ("uninstall", "--cluster", "lab")
TRACES = (
    "sudo find /etc /opt /usr/local /usr/share/pam-configs /var/cache/labslurm* -ipath '*slurm*' -o -name munge.key"
    " -o -lname '*slurm*' 2>/dev/null;"
    "sudo grep -rlE 'labslurm|pam_sss|pwquality|mkhomedir' /etc/pam.d /etc/ssh /etc/hosts;"
    "grep -w sss /etc/nsswitch.conf; ps -eo comm | grep -E 'slurm|munged|sssd|slapd|mariadbd'; true"
)
OWN_KEY = "mkdir .ssh; ssh-keygen -qN '' -t ed25519 -f .ssh/id_ed25519; cp .ssh/id_ed25519.pub .ssh/authorized_keys\n"
AS_LOU = (
    "sudo -u lou ssh -oBatchMode=yes -oStrictHostKeyChecking=accept-new -oLogLevel=error localhost echo welcome; true"
)


@pytest.fixture(scope="module")
def jobs(lab):
    """A local user whom the node refuses for want of a job, a job that has run, and one that is held."""
    for host in HOSTS:
        lab.on(host, "sudo useradd -m -u 1500 lou")
    lab.on("a", "sudo -iu lou sh -e", typed=OWN_KEY)
    lab.on("control", "sudo touch /etc/slurm/site.lua")
    lab.configure(**yaml.safe_load((lab.folder / "labslurm.yml").read_text()), access={"ssh_needs_job": True})
    lab.labslurm("install")
    lab.labslurm("user", "add", "kim", typed="kim-pw-12345\n")
    assert "welcome" not in lab.on("a", AS_LOU)
    return lab.start_job("-c1"), lab.submit("--hold --mem=100M --gres=gpu:1", "true")


def test_it_refuses_while_a_job_runs_and_without_the_name(lab, jobs):
    assert f"job {jobs[0]} of admin" in lab.labslurm(*UNINSTALL, status=1)
    assert "--cluster lab" in lab.labslurm("uninstall", "--wait", "--yes", status=1)
    assert "is lab, not lba" in lab.labslurm("uninstall", "--wait", "--cluster", "lba", status=2)
    assert lab.job_state(jobs[0]) == "RUNNING"
    assert "drain" not in lab.node("a")


def test_it_waits_is_cut_off_and_finishes(lab, jobs):
    first = lab.spawn(*UNINSTALL, "--wait")
    wait_until(lambda: lab.node("a") == "draining labslurm: the cluster is being uninstalled")
    lab.on("control", f"scancel {jobs[0]}")
    next(line for line in first.stdout if line.startswith("ok") and "Restoring the hosts" in line)
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    output = lab.labslurm(*UNINSTALL)
    assert "/var/lib/slurmdbd-mariadb on control" in output
    assert "labslurm-backup-copies on a" in output
    assert "The cluster lab is uninstalled" in output


def test_logins_work_and_nothing_of_the_cluster_is_left(lab):
    assert lab.on("a", AS_LOU) == "welcome"
    # The administrator's own file stays, and is all that keeps its folder.
    lab.on("control", "sudo rm /etc/slurm/site.lua && sudo rmdir /etc/slurm")
    for host in HOSTS:
        assert lab.on(host, TRACES) == ""
        assert lab.on(host, f"getent hosts {host}").split()[0] == "127.0.1.1"
        assert lab.on(host, "sudo ls /var/lib/labslurm | grep -vx -e member.json -e last-record.json; true") == ""
    assert "nothing was changed" in lab.labslurm(*UNINSTALL)


def test_a_new_install_goes_on_with_the_queue_the_history_and_the_users(lab, jobs):
    output = lab.labslurm("install")
    assert "goes on with what `uninstall` kept" in output
    assert "passed     a: accounting records a job" in output
    assert lab.on("control", f"sacct -nX -j {jobs[0]} -o state").startswith("CANCELLED")
    lab.on("control", f"scontrol release {jobs[1]}")
    wait_until(lambda: lab.job_state(jobs[1]) == "COMPLETED")
    assert lab.on("control", "cd /tmp && sudo -u kim srun -Q -I60 --mem=100M whoami") == "kim"
    assert "welcome" not in lab.on("a", AS_LOU)
