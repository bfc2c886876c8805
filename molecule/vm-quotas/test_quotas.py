"""Disk quotas over NFS, on ext4 and XFS, and the limits of logins under cgroup v2. The tests run in order."""

import json
from pathlib import Path

import pytest
import yaml
from lab import wait_until
from smtp import Mailbox

# Emulated machines are slow, so what has no part in this is off.
LEAN = {"accounting": {"enabled": False}, "backups": {"nightly": False}, "logs": {"forward": False}}
LEAN |= {"monitoring": {"enabled": False}, "access": {"gpus_need_job": False}}
BASE = {**LEAN, "storage": {"shared": ["/home", "/data"]}, "login": {"limits": False}}
QUOTAS = {"/home": {"limit": "10M", "users": {"bob": "30M", "erin": "30M"}}, "/data": "5M"}
LOGIN = {"memory": "300M", "cpus": 1}
UIDS = {"alice": 1501, "bob": 1502, "carol": 1503, "dave": 1504, "erin": 1505, "fay": 1506}
MIB = 2**20
REFUSED = "Disk quota exceeded"
PATIENCE = 900
HOLD = 'python3 -c \'import time; held = b"x" * (400 << 20); print("held", flush=True); time.sleep({})\''


def add_user(lab, name):
    lab.as_root("control", f"useradd -m -s /bin/bash -u {UIDS[name]} {name}")
    lab.as_root("node", f"useradd -s /bin/bash -u {UIDS[name]} {name}")


def write(lab, user, path, megabytes):
    """On the NFS client. Returns what dd complains of."""
    line = f"dd if=/dev/zero of={path} bs=1M count={megabytes} conv=fsync status=none"
    return lab.as_root("node", f"setpriv --reuid={UIDS[user]} --regid={UIDS[user]} --clear-groups {line}", None)


def hard_limits(lab, folder):
    """In MiB, as the distribution's own tool reads them."""
    rows = [line.split(",") for line in lab.as_root("control", f"repquota -O csv {folder}").splitlines()[1:]]
    return {row[0]: int(row[5]) // 1024 for row in rows if row[0] in (*UIDS, "root") and row[5] != "0"}


def log_in(lab, user, line, status=0):
    """A real SSH login on the login host."""
    options = "-i /root/login-key -oStrictHostKeyChecking=accept-new -oLogLevel=ERROR"
    return lab.on("control", f"sudo ssh {options} {user}@localhost sh", status, typed=line)


def slice_limits(lab, uid):
    folder = f"/sys/fs/cgroup/user.slice/user-{uid}.slice"
    return lab.on("control", f"cat {folder}/memory.max; cat {folder}/cpu.max 2>/dev/null || echo max").split()[:2]


def findings(lab):
    return {it["id"]: it for it in lab.json("doctor", status=None)["findings"]}


@pytest.fixture(scope="module")
def mailbox(lab):
    with Mailbox(lab) as server:
        yield server


def subjects(mailbox, user):
    return [it["Subject"] for it in mailbox.messages if it.recipients == [f"{user}@lab.example"]]


@pytest.fixture(scope="module")
def job(lab):
    """A cluster in use: carol keeps more than the quota to come and holds more memory, and erin has a quota already."""
    lab.on("control", "sudo sh", typed=Path(__file__).with_name("prepare.sh").read_text())
    lab.configure(**BASE)
    lab.labslurm("install", "--yes")
    lab.as_root("control", "ssh-keygen -q -t ed25519 -N '' -f /root/login-key")
    for name in ("alice", "bob", "carol", "erin"):
        add_user(lab, name)
        lab.as_root("control", f"install -D -m 644 /root/login-key.pub /home/{name}/.ssh/authorized_keys")
    lab.as_root("control", "setquota -u erin 0 20M 0 0 /home")
    assert write(lab, "carol", "/home/carol/old", 15) == ""
    log_in(lab, "carol", f"nohup {HOLD.format(9999)} >/tmp/carol.out 2>&1 </dev/null &")
    wait_until(lambda: lab.on("control", "sudo cat /tmp/carol.out") == "held", PATIENCE)
    return lab.start_job("", "sleep 9999")


def test_they_go_on_under_a_job_and_nothing_is_remounted(lab, job, mailbox):
    mounts = lab.on("control", "grep -E ' /(home|data) ' /proc/1/mountinfo")
    storage = {**BASE["storage"], "quotas": QUOTAS}
    lab.configure(**BASE | {"storage": storage, "login": LOGIN, "notify": {"mail": mailbox.settings}})
    print(output := lab.labslurm("install", "--yes"))
    assert "passed     control: a user cannot write beyond a quota in /home" in output
    assert "/data has no quota yet" in output
    assert lab.on("control", "grep -E ' /(home|data) ' /proc/1/mountinfo") == mounts
    assert hard_limits(lab, "/home") == {"alice": 10, "bob": 30, "erin": 20}
    assert lab.job_state(job) == "RUNNING"
    assert "No changes" in lab.labslurm("install")


def test_a_user_at_the_quota_cannot_write_over_nfs_and_others_can(lab):
    assert lab.on("node", "findmnt -no FSTYPE /home") == "nfs4"
    assert write(lab, "alice", "/home/alice/first", 9) == ""
    print(refusal := write(lab, "alice", "/home/alice/second", 5))
    assert REFUSED in refusal
    assert REFUSED in write(lab, "alice", "/home/alice/third", 1)
    assert write(lab, "bob", "/home/bob/first", 15) == ""


def test_whoever_was_above_it_has_time_to_make_room(lab, mailbox):
    assert write(lab, "carol", "/home/carol/checkpoint", 2) == ""
    assert "A quota in /home starts on" in wait_until(lambda: subjects(mailbox, "carol"), PATIENCE)[0]
    lab.as_root("control", "rm /home/carol/old")
    wait_until(lambda: hard_limits(lab, "/home").get("carol") == 10, PATIENCE, 3)


def test_a_user_who_comes_later_gets_it_without_a_run_and_a_mail_before_the_limit(lab, mailbox):
    add_user(lab, "dave")
    wait_until(lambda: hard_limits(lab, "/home").get("dave") == 10, PATIENCE, 3)
    assert write(lab, "dave", "/home/dave/first", 9) == ""
    assert "nearly used up" in wait_until(lambda: subjects(mailbox, "dave"), PATIENCE)[0]
    wait_until(lambda: any("is used up" in it for it in subjects(mailbox, "alice")), PATIENCE)
    print(mailbox.messages[-1])
    assert subjects(mailbox, "bob") == []


def test_lab_quota_answers_on_an_nfs_client(lab):
    wait_until(lambda: REFUSED in lab.as_root("node", "runuser -u alice -- lab quota"), PATIENCE, 3)
    print(lab.as_root("node", "runuser -u alice -- lab quota"))
    report = json.loads(lab.as_root("node", "runuser -u alice -- lab quota --json"))
    assert {it["folder"]: it["limit_bytes"] for it in report["quotas"]} == {"/home": 10 * MIB, "/data": None}
    assert report["biggest"][0]["path"] == "/home/alice/first"


def test_a_login_is_held_to_its_memory_and_cpu_time(lab):
    assert "held" not in (output := log_in(lab, "bob", f"{HOLD.format(0)}; echo status $?"))
    assert "status 137" in output
    spin = "timeout 20 sh -c 'while :; do :; done'"
    own = "cd /sys/fs/cgroup/user.slice/user-1502.slice"
    line = f"{own}; cat memory.max cpu.max; {spin} & {spin} & {spin}; wait; grep nr_throttled cpu.stat"
    print(output := log_in(lab, "bob", line))
    assert output.split()[:3] == [str(300 * MIB), "100000", "100000"]
    assert int(output.split()[-1]) > 0


def test_earlier_work_the_administrator_and_slurmctld_are_spared(lab):
    assert lab.on("control", "pgrep -c -u carol python3") == "1"
    assert slice_limits(lab, UIDS["carol"]) == ["max", "100000"]
    assert slice_limits(lab, 1000) == ["max", "max"]
    assert lab.on("control", "cat /proc/$(systemctl show --value -p MainPID slurmctld)/oom_score_adj") == "-900"
    assert int(lab.on("control", "cat /sys/fs/cgroup/system.slice/slurmctld.service/memory.low")) > 100 * MIB


def test_doctor_says_what_xfs_needs_and_the_limits_then_start_by_themselves(lab):
    found = findings(lab)
    assert "Add `usrquota` to the options of /data in /etc/fstab" in found["quota-not-enforced"]["remedy"]
    lab.as_root("control", found["quota-set-by-hand"]["remedy"].split("`")[1])
    lab.as_root("control", "sed -i 's/xfs loop/&,usrquota/' /etc/fstab && systemctl daemon-reload")
    lab.as_root("control", "exportfs -ua && exportfs -f && umount /data && mount /data && exportfs -ra")
    assert wait_until(lambda: write(lab, "bob", "/data/bob", 1) == "", PATIENCE, 3)
    wait_until(lambda: hard_limits(lab, "/data") == {"bob": 5}, PATIENCE, 3)
    assert REFUSED in write(lab, "bob", "/data/more", 6)
    assert write(lab, "alice", "/data/alice", 2) == ""
    assert hard_limits(lab, "/home")["erin"] == 30


def assert_gone(lab, id, job):
    """The node has one core, so the long job stands aside for a new one."""
    assert id not in findings(lab)
    line = f"sudo scontrol suspend {job}; srun -Q -I600 --mem=100M hostname; sudo scontrol resume {job}"
    assert lab.on("control", line) == "node"


def test_an_exception_for_nobody_starts_once_that_user_is_added(lab, job):
    quotas = QUOTAS | {"/home": {"limit": "10M", "users": {**QUOTAS["/home"]["users"], "fay": "40M"}}}
    config = yaml.safe_load((lab.folder / "labslurm.yml").read_text())
    lab.configure(**config | {"storage": {**BASE["storage"], "quotas": quotas}})
    lab.labslurm("install", "--yes")
    assert "add the user, who then gets that limit" in findings(lab)["quota-user-unknown"]["remedy"]
    add_user(lab, "fay")
    wait_until(lambda: hard_limits(lab, "/home").get("fay") == 40, PATIENCE, 3)
    assert_gone(lab, "quota-user-unknown", job)


def test_a_folder_that_has_moved_to_a_file_system_without_quotas(lab, job):
    lab.as_root("control", "mount -t tmpfs none /data")
    remedy = findings(lab)["quota-unsupported"]["remedy"]
    assert "They need ext4 or XFS on a disk of this host" in remedy
    lab.as_root("control", "umount /data")
    assert_gone(lab, "quota-unsupported", job)


def test_verify_tries_both(lab):
    print(output := lab.labslurm("verify"))
    assert "passed     control: a user cannot write beyond a quota in /data" in output
    assert "passed     control: one user's logins cannot take the whole host" in output


def test_turned_off_they_are_lifted_but_for_a_persons_own(lab, job):
    lab.as_root("control", "setquota -u dave 0 50M 0 0 /home")
    lab.configure(**BASE)
    print(lab.labslurm("install", "--yes"))
    assert (hard_limits(lab, "/home"), hard_limits(lab, "/data")) == ({"dave": 50}, {})
    assert write(lab, "alice", "/home/alice/third", 5) == ""
    assert slice_limits(lab, UIDS["carol"]) == ["max", "max"]
    assert "held" in log_in(lab, "bob", HOLD.format(0))
    places = "/etc /home /data /var/lib /run /usr/local/libexec -xdev"
    names = "-name '*labslurm-quota*' -o -name '*labslurm-login*' -o -name keep-quotas -o -name 50-CPUQuota.conf"
    assert lab.as_root("control", f"find {places} {names}") == ""
    assert lab.job_state(job) == "RUNNING"
