"""The backup that a cluster has without being asked. test_1 restores from it. The tests run in order."""

import json

from lab import wait_until
from remedies import finding, follow

from labslurm.catalog.paths import BACKUP_COPIES, BACKUPS
from labslurm.engine.backup_keys import key_file
from labslurm.features.backups.setup import PORT

STATE, TIMER = "/var/lib/labslurm-backup", "labslurm-backup.timer"
SOON = f"/run/systemd/system/{TIMER}.d"
KNOCK = "python3 -c 'import socket; print(socket.create_connection((\"a\", {}), 60).recv(99))'"


def fire_timer(lab):
    """Return what the service said."""
    before = lab.on("control", "sudo journalctl -qu labslurm-backup -o cat")
    lab.on("control", f"sudo install -D /dev/stdin {SOON}/soon.conf", typed="[Timer]\nOnActiveSec=1\nAccuracySec=1\n")
    lab.as_root("control", f"systemctl daemon-reload; systemctl restart {TIMER}")

    def said():
        lines = lab.on("control", "sudo journalctl -qu labslurm-backup -o cat").removeprefix(before)
        return ("Finished" in lines or "Failed to start" in lines) and lines

    try:
        return wait_until(said)
    finally:
        lab.as_root("control", f"rm -r {SOON}; systemctl daemon-reload")


def test_the_timer_leaves_a_new_cluster_alone(lab):
    assert "The cluster is new" in fire_timer(lab)
    assert lab.as_root("control", f"ls {STATE}") == "since"


def test_then_it_backs_up_and_the_other_host_gets_what_it_cannot_open(lab):
    lab.as_root("control", f"touch -d '3 days ago' {STATE}/since")
    assert finding(lab, "backup-old")["severity"] == "fault"
    assert "Finished" in fire_timer(lab)
    lab.as_root("control", f"touch {STATE}/since")  # So that the real hour does not strike among the later tests.
    members = lab.as_root("control", f"tar tf {BACKUPS}/*-nightly.tar").split()
    assert {"state/job_state", "accounting/database.sql.gz", "directory/entries.ldif.gz"} <= set(members)
    assert lab.as_root("a", f"grep -ac ClusterName {BACKUP_COPIES}/*; head -c21 {BACKUP_COPIES}/*").split() == [
        "0",
        "age-encryption.org/v1",
    ]
    for host in ("control", "a"):
        assert lab.as_root(host, "grep -rl AGE-SECRET-KEY-1 /etc /var/lib/labslurm* /root /home; true") == ""
    assert lab.as_root("control", f"ls {STATE}").split() == ["since", "succeeded"]


def test_a_user_can_neither_read_the_copies_nor_be_heard(lab):
    assert "Permission denied" in lab.on("a", f"ls {BACKUP_COPIES}/", status=2)
    for host in ("control", "a"):
        assert lab.on(host, KNOCK.format(PORT)) == "b''"


def test_a_run_that_comes_meanwhile_waits(lab):
    lab.as_root("control", "systemctl start --no-block labslurm-backup")
    wait_until(lambda: lab.as_root("control", "cat /run/labslurm.lock; true") == "the nightly backup", pause=0.1)
    lab.as_root("control", "systemctl kill -s STOP labslurm-backup")
    with lab.spawn("install", PYTHONUNBUFFERED="1") as run:
        try:
            assert any("control: waiting for the nightly backup" in line for line in run.stdout)
        finally:
            lab.as_root("control", "systemctl kill -s CONT labslurm-backup")
        assert "No changes" in run.communicate()[0]
    wait_until(lambda: lab.on("control", "systemctl is-active labslurm-backup", status=None) == "inactive")


def test_a_copy_that_fails_is_reported_until_the_remedy_is_followed(lab):
    lab.as_root("a", "systemctl stop labslurm-backup-copies.socket")
    lab.as_root("control", "systemctl start labslurm-backup", status=1)
    found = finding(lab, "backup-failed")
    assert found["evidence"] == [f"a cannot be reached on TCP {PORT}: Connection refused"]
    lab.as_root("a", "systemctl start labslurm-backup-copies.socket")
    follow(lab, found)
    assert lab.as_root("control", f"ls {STATE}").split() == ["since", "succeeded"]


def test_doctor_says_when_the_key_is_not_where_it_would_help(lab, tmp_path):
    assert [it["id"] for it in lab.json("doctor", XDG_DATA_HOME=str(tmp_path))["findings"]] == ["backup-key-missing"]
    as_if_there = f"hostname control && {lab.program} doctor --json 2>/dev/null"
    [found] = json.loads(lab.labslurm("--uts", "sh", "-c", as_if_there, program="unshare"))["findings"]
    assert (found["id"], str(key_file()) in found["remedy"]) == ("backup-key-on-controller", True)
