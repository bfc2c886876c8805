"""A controller that also computes is restored on another machine, from a backup that much has happened since."""

import os
import signal
from types import SimpleNamespace

import pytest
from lab import wait_until

KEY = "sudo sha256sum /etc/munge/munge.key"
RESTORE = ("restore", "copy.age", "--yes")


def queue(lab):
    return dict(line.split(" ", 1) for line in lab.on("new", "squeue -aho '%i %T'").splitlines())


def cut_off(lab, arguments, after):
    with lab.spawn(*arguments) as process:
        seen = []
        for line in process.stdout:
            seen.append(line)
            if line.startswith(f"ok   {after}"):
                os.killpg(process.pid, signal.SIGKILL)
                return
    pytest.fail("".join(seen))


@pytest.fixture(scope="module")
def past(lab):
    lab.variables["LABSLURM_BACKUP_PASSPHRASE"] = "a long enough passphrase"
    lab.inventory.write_text(lab.inventory.read_text().replace("[compute]\n", "[compute]\ncontrol\n"))
    # Two jobs without a GPU are to run on the two cores of `a`.
    lab.configure(directory={"type": "managed"}, accounting={"enabled": True}, scheduling={"reserve_for_gpus": False})
    lab.labslurm("install")
    lab.labslurm("user", "add", "mia", typed="mia-pw-12345\n")
    batch = "sbatch --parsable -D /tmp -o /dev/null --mem=100M"
    running = lab.on("control", f"{batch} -w a --wrap 'sleep 3000'")
    local = lab.start_job("-w control")
    wait_until(lambda: lab.job_state(running) == "RUNNING")
    array = lab.on("control", f"{batch} -w a -d afterany:{local} --array=1-4%1 --wrap 'sleep 3001'")
    waiting = lab.on("control", f"sudo -u mia {batch} --gres=gpu:1 --begin=now+1day --wrap 'id -un >/tmp/ran'")
    lab.labslurm("backup", "--out", "copy.age")
    hosts = lab.hosts()
    lab.labslurm("add-node", "late", "--address", hosts["late"]["address"])
    old_key = lab.on("a", KEY)
    lab.labslurm("rotate-key", "--yes")
    assert lab.on("a", KEY) != old_key
    lab.on("control", f"scancel {local}")
    wait_until(lambda: "RUNNING" in lab.job_state(f"{array}_1"))
    lab.inventory.write_text(lab.inventory.read_text().replace(hosts["control"]["address"], hosts["new"]["address"]))
    return SimpleNamespace(running=running, local=local, array=array, waiting=waiting, key=lab.on("a", KEY))


def test_the_old_controller_must_be_gone(lab, past):
    assert "slurmctld still runs and answers" in lab.labslurm(*RESTORE, status=1)


def test_a_node_that_is_off_must_be_named(lab, past):
    lab.sandbox("stop", "control", "late")
    assert "pass --skip 'late'" in lab.labslurm(*RESTORE, status=1)
    lab.on("new", "sudo test ! -e /var/lib/labslurm")
    lab.sandbox("start", "late")


def test_no_job_outlives_a_new_address_so_all_are_waited_for(lab, past):
    cut_off(lab, RESTORE, "Unpacking the backup")
    assert f"job {past.running} of admin on a" in lab.labslurm(*RESTORE, "--wait-limit", 1, status=1).split("Error")[1]
    assert lab.on("a", "pgrep -cx sleep") == "2"


def test_it_is_finished_after_every_cut_and_a_reboot(lab, past):
    killing = (*RESTORE, "--kill-unknown-jobs")
    cut_off(lab, killing, "Starting the directory")
    lab.sandbox("reboot", "new")
    lab.on("new", "! systemctl is-active slurmctld")
    for phase in ("Restoring the accounting database", "Going through the restored queue"):
        cut_off(lab, killing, phase)
    assert "passed     a,control,late: srun from control" in lab.labslurm(*killing)
    assert "No changes" in lab.labslurm("install")
    assert [lab.on(host, KEY) for host in ("new", "a", "late")] == [past.key] * 3


def test_nothing_runs_twice_and_the_waiting_job_runs(lab, past):
    held = {past.running, f"{past.array}_[1-4%1]", past.waiting}
    wait_until(lambda: queue(lab) == dict.fromkeys(held, "PENDING"))
    assert lab.on("a", "pgrep -x sleep || pgrep -x slurmstepd", status=1) == ""
    lab.on("new", f"scontrol release {past.running}; sudo scontrol update JobId={past.waiting} StartTime=now")
    wait_until(lambda: lab.on("a", "cat /tmp/ran", status=None) == "mia")
    wait_until(lambda: queue(lab)[past.running] == "RUNNING", 240)


def test_a_damaged_state_is_restored_from_the_controllers_own_disk(lab, past):
    path = lab.json("backup")["path"]
    lab.labslurm("user", "add", "zoe", typed="zoe-pw-12345\n")
    lab.on("new", "sudo systemctl stop slurmctld; echo junk | sudo tee /var/spool/slurmctld/job_state{,.old}")
    assert os.path.basename(path) in lab.labslurm("restore", "nosuch.tar", "--on-controller", status=2)
    assert "pass --yes" in lab.labslurm("restore", path, "--on-controller", status=1)
    assert "is kept in /var/backups/labslurm/before-restore-" in lab.labslurm("restore", path, "--on-controller", "-y")
    assert queue(lab)[past.running] == "RUNNING"
    assert [user["name"] for user in lab.json("user", "list")["users"]] == ["mia"]
    lab.on("new", "sudo sh -c 'grep -qa zoe /var/backups/labslurm/before-restore-*/var/lib/ldap/labslurm/data.mdb'")
    assert "No changes" in lab.labslurm("install")
