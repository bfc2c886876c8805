"""Three hosts whose users were added in different orders are refused, aligned and installed. The tests run in order."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
from remedies import finding

from labslurm.sandbox import access, state

USERS = {"control": "ada bo cy", "a": "bo cy ada", "b": "cy ada bo"}
FILES = "sudo find /home /srv/data /dev/shm /var/mail /etc/shadow -printf '%p %u:%g %m\\n' | sort"
ACL = 'python3 -c "import os, struct, sys; {}"'
SET_ACL = ACL.format(
    "entries = (1, 6, -1), (2, 4, int(sys.argv[1])), (4, 0, -1), (16, 4, -1), (32, 0, -1);"
    "acl = struct.pack('<I', 2) + b''.join(struct.pack('<HHi', *entry) for entry in entries);"
    "os.setxattr('/srv/data/for-ada', 'system.posix_acl_access', acl)"
)


def root(lab, host, script, status=0):
    return lab.on(host, "sudo sh -e", typed=script, status=status)


def can_log_in(lab, host, user):
    sandbox = state.load(lab.name)
    ssh, *options = access.ssh_command(sandbox, sandbox.host(host), ["true"])
    return subprocess.run([ssh, "-l", user, *options], capture_output=True, check=False).returncode == 0


def ids(lab, host, *users):
    return lab.on(host, f"getent passwd {' '.join(users)} | cut -d: -f1,3,4").split()


def follow(lab, refusal, status=0):
    """Run the command that a refusal names."""
    return lab.labslurm(
        *shlex.split(re.search(r"Run `labslurm (user align[^`]*)`", refusal)[1]), "--yes", status=status
    )


@pytest.fixture(scope="module")
def files(lab):
    """The owner and mode of each file by name, as the lab had them."""
    for host, users in USERS.items():
        lab.on(host, f"sudo sh -s {users}", typed=Path(__file__).with_name("populate.sh").read_text())
        root(lab, host, f"echo for ada >/srv/data/for-ada; {SET_ACL} $(id -u ada)")
    root(lab, "control", "useradd --create-home --shell /bin/bash dee")
    # A user whom b has deleted had the number that dee has on control.
    root(lab, "b", "install -m 600 -o 1004 -g 1004 /dev/null /srv/deleted-users-secret")
    root(
        lab, "a", "mkdir /srv/data/disk; mount -t tmpfs disk /srv/data/disk; install -o bo /dev/null /srv/data/disk/bo"
    )
    return {host: set(lab.on(host, FILES).splitlines()) for host in USERS}


def assert_each_file_is_its_persons(lab, files):
    for host, before in files.items():
        assert before - set(lab.on(host, FILES).splitlines()) == set(), host
        read = "for user in ada bo cy; do runuser -u $user -- test -r /srv/data/for-ada && echo $user; done; true"
        assert root(lab, host, read) == "ada"


def test_they_are_refused_untouched(lab, files):
    refusal = lab.labslurm("install", "--yes", status=1)
    assert "ada is 1001 on control and 1003 on a and 1002 on b" in refusal
    assert "uid 1001 is ada on control and bo on a and cy on b" in refusal
    assert "nothing was changed" in refusal
    assert "Run `labslurm user align`" in lab.labslurm("plan", status=1)
    assert "pass --yes" in lab.labslurm("user", "align", status=1)
    for host in USERS:
        lab.on(host, "test ! -e /var/lib/labslurm")


def test_a_busy_user_is_left_alone_and_an_interrupted_run_keeps_users_out(lab, files):
    for host in ("control", "b"):
        root(lab, host, "systemd-run --unit train --uid ada sleep 3000")
    before = ids(lab, "b", "ada", "bo", "cy")
    program = shlex.quote(Path(__file__).with_name("stall.py").read_text())
    with lab.spawn("sandbox", "ssh", "a", "--", f"sudo python3 -uc {program}", stdin=subprocess.PIPE) as stall:
        assert stall.stdout.readline() == "ready\n"
        with lab.spawn("user", "align", "--yes") as align:
            stalled = stall.stdout.readline()
            os.killpg(align.pid, signal.SIGKILL)
            shown = align.stdout.read()
        assert stalled == "stalled\n", shown
        assert lab.on("a", "stat -c %U /home/bo") == "cy", "it was not cut off between the files and the accounts"
        assert not can_log_in(lab, "a", "cy")
    assert re.search(r"ada on b: the process \d+ \(sleep\) has its uid", shown)
    assert "cy on b: " in shown.partition("Leave alone")[2]
    assert ids(lab, "b", "ada", "bo", "cy") == before
    assert "was interrupted" in lab.labslurm("install", "--yes", status=1)


def test_a_second_run_finishes_and_each_file_still_belongs_to_its_person(lab, files):
    assert "Finish what was interrupted" in follow(lab, finding(lab, "align-interrupted")["remedy"], status=1)
    for host in ("control", "b"):
        root(lab, host, "systemctl is-active train; systemctl stop train")
    assert "The hosts agree" in follow(lab, finding(lab, "uid-differs")["remedy"])
    everyone = ("ada", "bo", "cy", "dee")
    assert ids(lab, "control", *everyone) == ids(lab, "a", *everyone) == ids(lab, "b", *everyone)
    assert_each_file_is_its_persons(lab, files)
    assert lab.on("b", "stat -c %u /srv/deleted-users-secret") == "2010001004"
    for host in USERS:
        root(lab, host, "pwck -rq; grpck -r; test ! -e /var/lib/labslurm")
    assert "No changes" in lab.labslurm("user", "align")


def test_a_new_account_runs_jobs_and_opens_no_login(lab, files):
    lab.labslurm("install")
    root(lab, "control", "runuser -u dee -- srun -Q -D /home/dee -N2 --mem=100M touch from-a-job")
    assert lab.on("b", "sudo stat -c %U:%G /home/dee/from-a-job") == "dee:dee"
    root(lab, "b", "install -D -o dee /home/admin/.ssh/authorized_keys /home/dee/.ssh/authorized_keys")
    assert not can_log_in(lab, "b", "dee")
    root(lab, "b", "usermod --expiredate '' dee")
    assert can_log_in(lab, "b", "dee")
    assert_each_file_is_its_persons(lab, files)
    # Last, as logind may empty their part of /dev/shm at the logout.
    assert can_log_in(lab, "a", "bo")


def test_an_installed_cluster_is_aligned_beside_a_running_job(lab, files):
    for host, uid in (("control", 1500), ("a", 1501), ("b", 1501)):
        root(lab, host, f"useradd --create-home --uid {uid} eve")
    running = lab.start_job("-w a")
    queued = root(lab, "control", "runuser -u eve -- sbatch --parsable -H -D /tmp -o /dev/null --wrap true")
    assert ("uid-differs", "fault") in [(it["id"], it["severity"]) for it in lab.json("doctor", status=1)["findings"]]
    assert "eve is 1500 on control and 1501 on a,b" in lab.labslurm("install", status=1)
    assert f"eve on control: Slurm's job {queued} has its uid" in lab.labslurm("user", "align", "--yes", status=1)
    # What does not spread the conflict still works.
    assert "different uids" in lab.labslurm("refresh-gres")
    root(lab, "control", f"scancel {queued}")
    lab.labslurm("user", "align", "--yes")
    job = "runuser -u eve -- srun -Q -D /tmp -w b --mem=100M id"
    assert root(lab, "control", job) == "uid=1501(eve) gid=1501(eve) groups=1501(eve)"
    assert lab.job_state(running) == "RUNNING"
    assert "No changes" in lab.labslurm("install")


def test_a_new_node_is_aligned_with_the_account_that_labslurm_logs_in_with(lab, files):
    # Its installer made ada first, so admin is 1001 there. Ubuntu's umask leaves a home's files writable for the group.
    swap = "sed -i /^admin:/s/1000/1001/g /etc/passwd /etc/group"
    own = "chown -R admin: /home/admin; chmod -R g+w /home/admin; useradd --create-home --uid 1000 ada"
    root(lab, "late", f"{swap}; {own}")
    lab.sandbox("reboot", "late")
    before = set(lab.on("late", FILES.replace("/srv/data", "")).splitlines())
    adding = ("add-node", "late", "--address", lab.hosts()["late"]["address"])
    assert "admin on late: uid 1001 -> 1000" in follow(lab, lab.labslurm(*adding, status=1))
    assert ids(lab, "late", "admin", "ada", "eve") == ids(lab, "control", "admin", "ada", "eve")
    assert before <= set(lab.on("late", FILES.replace("/srv/data", "")).splitlines())
    assert "No changes" in lab.labslurm("user", "align", "--new-node", *adding[1:])
