"""The controller is destroyed, and restored from the nightly copy on the node.

It leaves an idle cluster, with the user mia in its directory.
"""

from types import SimpleNamespace

import pytest
from lab import wait_until

PASSPHRASE, PASSWORD = "c0rrect {{ h }} $orse é", "mia-pw-12345"
UNTOUCHED = "sudo ls -d /var/lib/labslurm /var/backups/labslurm /etc/slurm 2>/dev/null; true"


def until(flag):
    return f"until [ -e /tmp/{flag} ]; do sleep 0.3; done"


def restore(lab, archive, *more, status=0, passphrase=PASSPHRASE):
    return lab.labslurm("restore", archive, *more, status=status, LABSLURM_BACKUP_PASSPHRASE=passphrase)


def history(lab, job):
    return lab.on("control", f"sacct -anXP -S 2020-01-01 -j {job} -o user,state")


@pytest.fixture(scope="module")
def past(lab):
    lab.labslurm("user", "add", "mia", typed=f"{PASSWORD}\n")
    as_mia = "sudo -u mia sbatch --parsable -D /tmp -o /dev/null --mem=100M"
    done = lab.on("control", f"{as_mia} --gres=gpu:1 --wrap true")
    wait_until(lambda: history(lab, done) == "mia|COMPLETED")
    keeper = lab.start_job("", until("keeper"))
    gate = lab.start_job("", until("gate"))
    pending = lab.on("control", f"{as_mia} --gres=gpu:1 -d afterok:{keeper} --wrap 'id -un >/tmp/pending-ran'")
    early = lab.submit(f"--mem=100M -d afterany:{gate}", "echo once >>/tmp/early-ran")
    lab.on("control", "echo '-- by hand' | sudo tee /etc/slurm/site.lua")
    (lab.folder / "passphrase").write_text(f"{PASSPHRASE}\n")
    said = lab.json("backup", "--out", lab.folder, "--passphrase-file", "passphrase")
    lab.as_root("control", "systemctl start labslurm-backup")
    return SimpleNamespace(**said, done=done, keeper=keeper, gate=gate, pending=pending, early=early)


def test_the_backup_is_private_there_and_encrypted_here(lab, past):
    assert lab.on("control", f"sudo stat -c '%a %U' {past.path} $(dirname {past.path})") == "600 root\n700 root"
    assert "accounting/database.sql.gz" in lab.on("control", f"sudo tar tf {past.path}")
    copy = lab.folder / past.copy
    assert copy.stat().st_mode & 0o777 == 0o600
    assert b"ClusterName" not in copy.read_bytes()
    assert lab.job_state(past.keeper) == "RUNNING"


def test_a_controller_that_lives_is_not_overwritten(lab, past):
    assert "slurmctld still runs on control" in restore(lab, past.path, "--on-controller", "--yes", status=1)


def test_life_goes_on_and_then_the_controller_is_lost(lab, past):
    lab.on("a", "touch /tmp/gate")
    wait_until(lambda: lab.job_state(past.early) == "COMPLETED")
    past.newcomer = lab.start_job("", f"{until('newcomer')}; echo whole >/tmp/newcomer-ran")
    past.uid = lab.on("control", "id -u mia")
    lab.labslurm("user", "add", "lost", typed=f"{PASSWORD}\n")
    lab.labslurm("group", "add", "lost-team")
    past.last_id = int(lab.on("a", "getent group lost-team | cut -d: -f3"))
    lab.sandbox("wipe", "control")
    assert "labslurm restore" in lab.labslurm("install", status=1)


def test_a_bad_archive_is_refused_before_anything_changes(lab, past):
    assert "the passphrase is wrong" in restore(lab, past.copy, status=2, passphrase="another one")
    (lab.folder / "cut.age").write_bytes((lab.folder / past.copy).read_bytes()[:-1])
    assert "altered or cut short" in restore(lab, "cut.age", status=2)
    mark = "/var/lib/labslurm/member.json"
    lab.on("a", f"""sudo sed -i.ours 's/"cluster_id":"/&0/' {mark}""")
    assert "a: it belongs to another cluster than the backup" in restore(lab, past.copy, status=1)
    lab.on("a", f"sudo mv {mark}.ours {mark}")
    assert lab.on("control", UNTOUCHED) == ""


def test_a_job_that_is_newer_than_the_backup_is_waited_for(lab, past):
    output = lab.labslurm("restore", "--wait-limit", 1, status=1)
    assert "-nightly.tar.age from a." in output
    assert f"waits for job {past.newcomer} of admin on a" in output
    assert f"job {past.keeper} " not in output
    assert "compile" not in output
    assert "a restore of it has not finished" in lab.labslurm("install", status=1)
    lab.on("control", "sudo systemctl start slurmctld; ! systemctl is-active slurmctld")
    lab.on("a", "touch /tmp/newcomer")
    wait_until(lambda: lab.on("a", "cat /tmp/newcomer-ran", status=None) == "whole")


def test_the_same_command_finishes_the_restore(lab, past):
    output = lab.labslurm("restore")
    assert "passed     a: srun from control" in output
    assert f"held so that they do not run twice: {past.early}." in output
    assert lab.on("control", "id -u mia; cat /etc/slurm/site.lua") == f"{past.uid}\n-- by hand"
    assert [user["name"] for user in lab.json("user", "list")["users"]] == ["mia"]
    assert history(lab, past.done) == "mia|COMPLETED"
    assert "No changes" in lab.labslurm("restore", "--from", "a")
    lab.as_root(
        "control", "systemctl is-active labslurm-backup.timer && /usr/local/libexec/labslurm/nightly-backup check"
    )


def test_a_new_user_gets_no_id_that_was_given_out_since_the_backup(lab, past):
    lab.labslurm("user", "add", "newbie", typed=f"{PASSWORD}\n")
    assert int(lab.on("a", "id -u newbie")) > past.last_id
    job = lab.on("control", "sudo -u newbie sbatch --parsable -D /tmp -o /dev/null --mem=100M --wrap true")
    wait_until(lambda: history(lab, job) == "newbie|COMPLETED" and not lab.on("control", "squeue -ahu newbie"))
    lab.labslurm("user", "remove", "newbie")
    assert lab.on("control", "sacctmgr -nP show associations users=newbie") == ""
    assert history(lab, job) == "newbie|COMPLETED"


def test_the_running_job_ends_well_and_the_pending_one_runs(lab, past):
    assert lab.job_state(past.keeper) == "RUNNING"
    lab.on("a", "touch /tmp/keeper")
    wait_until(lambda: history(lab, past.pending) == "mia|COMPLETED")
    assert history(lab, past.keeper) == "admin|COMPLETED"
    assert lab.on("a", "cat /tmp/pending-ran /tmp/early-ran") == "mia\nonce"
    assert int(lab.submit("--mem=100M --hold")) > int(past.newcomer)
    lab.on("control", "sudo scancel --user=admin")
    wait_until(lambda: not lab.on("control", "squeue -ah"))
