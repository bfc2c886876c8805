"""The managed directory and the rules for SSH. The tests of this folder run in order, on one cluster."""

import csv
import os
import re
import signal

from identities import HOSTS, IVY, MIA, mail_address
from lab import wait_until

from labslurm.catalog.distributions import DISTRIBUTIONS
from labslurm.features.accounting.mariadb import PACKAGES as ACCOUNTING_PACKAGES
from labslurm.features.directory.client import PACKAGES as DIRECTORY_PACKAGES

KEYS_ONLY = {"type": "managed"}
MANAGED = {**KEYS_ONLY, "ssh_passwords": True}
PAM = "cat /etc/pam.d/sshd; ls /etc/pam.d"
LOGIN_FILES = "cat /etc/nsswitch.conf /etc/pam.d/common-*"
# With our two lines before pam_systemd, this jump lands short, and every session fails.
TRAP = (
    "session [success=2 default=ignore] pam_permit.so\nsession optional pam_systemd.so\nsession requisite pam_deny.so\n"
)


def is_answered(lab, host, address):
    greet = "import socket, ssl; ssl._create_unverified_context().wrap_socket(socket.create_connection(({!r}, 7636)))"
    return lab.on(host, "python3 - 2>/dev/null && echo yes", typed=greet.format(address), status=None) == "yes"


def test_without_a_directory_unequal_users_are_named(lab):
    lab.on(
        "a", "sudo useradd -m -u 1500 -s /bin/bash ivy && sudo useradd -u 1600 bo && sudo chpasswd", typed=f"ivy:{IVY}"
    )
    lab.on("b", "sudo useradd -u 1601 bo")
    assert "bo is 1600 on a and 1601 on b" in lab.labslurm("plan", status=1)
    lab.on("b", "sudo userdel bo")
    assert "ivy: not on b,control" in lab.labslurm("plan")


def test_packages_that_change_pam_go_in_under_the_guard(lab):
    before = [lab.on(host, LOGIN_FILES) for host in HOSTS]
    lab.configure(directory={**KEYS_ONLY, "sssd": {"no_such_key": "1"}})
    assert "the login settings of a are back as they were" in lab.labslurm("install", status=1)
    assert "installed" in lab.on("a", "dpkg-query -Wf '${db:Status-Status}' libpam-sss").split()
    # As the next update of any PAM module would.
    lab.on("a", "sudo DEBIAN_FRONTEND=noninteractive pam-auth-update --package")
    assert [lab.on(host, LOGIN_FILES) for host in HOSTS] == before


def test_no_other_package_of_ours_brings_a_pam_or_nss_module(lab):
    debian = DISTRIBUTIONS["debian12"]
    ours = [*debian.runtime_packages, *debian.build_packages, *ACCOUNTING_PACKAGES, *DIRECTORY_PACKAGES]
    ours += ["slapd", "chrony", "rsyslog", "nfs-kernel-server", "mdadm", "ipmitool", "environment-modules"]
    planned = lab.on("b", f"apt-get -s install --no-install-recommends libopenmpi-dev openmpi-bin {' '.join(ours)}")
    assert "Inst mdadm" in planned
    assert re.findall(r"^Inst lib(?:pam|nss)-\S+ \(", planned, re.MULTILINE) == []


def test_a_host_that_takes_only_keys_goes_on_doing_so(lab, person):
    for host in HOSTS:
        lab.on(host, "echo PasswordAuthentication no | sudo tee /etc/ssh/sshd_config.d/site.conf")
        lab.on(host, "sudo systemctl reload ssh")
    lab.configure(directory=KEYS_ONLY)
    lab.labslurm("install")
    assert "too short" in lab.labslurm("user", "add", "mia", typed="short\n", status=2)
    added = lab.labslurm("user", "add", "mia", "--full-name", "Mia Müller", "--mail", "m@uni.example", typed=f"{MIA}\n")
    assert "mia cannot log in by SSH yet" in added
    assert [person.run("mia", MIA, host=host) for host in HOSTS] == [None] * 3
    lab.labslurm("user", "add-key", "mia", person.public_key)
    assert person.run("mia", None, "whoami") == "mia"


def test_managed_a_new_user_logs_in_and_runs_a_job(lab, person):
    lab.on("control", "sudo useradd -m lou && sudo chpasswd", typed=f"lou:{IVY}")
    lab.configure(directory=MANAGED)
    lab.labslurm("install")
    [listed] = lab.json("user", "list")["users"]
    assert (listed["full_name"], listed["uid"]) == ("Mia Müller", person.runs_a_job("mia", MIA))
    assert person.run("mia", None, "whoami", host="b") == "mia"
    assert [mail_address(lab, user) for user in ("mia", "admin")] == ["m@uni.example", ""]
    assert person.run("lou", IVY) is None, "a local account got SSH passwords"
    assert "No changes" in lab.labslurm("install")


def test_managed_people_change_their_own_password_and_read_no_hash(lab, person):
    assert "unchanged" in person.run("mia", MIA, "passwd", answers=[MIA, "tiny", "tiny"])
    assert "successfully" in person.run("mia", MIA, "passwd", answers=[MIA, "her-own-pw-2", "her-own-pw-2"])
    assert person.run("mia", MIA) is None
    lab.on("control", "sudo apt-get -qq install ldap-utils")
    search = "LDAPTLS_REQCERT=never ldapsearch -xH ldaps://control:7636 -b dc=labslurm"
    seen = person.run("mia", "her-own-pw-2", f"{search} -D uid=mia,ou=people,dc=labslurm -w her-own-pw-2; {search}")
    assert seen.count("uid: mia") == 1
    assert "userPassword:" not in seen
    lab.labslurm("user", "passwd", "mia", typed=f"{MIA}\n")


def test_managed_a_guesser_is_locked_out_but_not_the_hosts_nor_a_key(lab, person):
    def guess(account):
        bind = f"LDAPTLS_REQCERT=never ldapwhoami -xH ldaps://control:7636 -D {account},dc=labslurm -w guess$n"
        assert lab.on("control", f"for n in $(seq 12); do {bind}; done", status=49).count("Invalid credentials") == 12

    for account in ("uid=mia,ou=people", "cn=reader", "cn=admin"):
        guess(account)
    assert person.run("mia", MIA) is None
    assert [user["name"] for user in lab.json("user", "list")["users"]] == ["mia"]
    person.runs_a_job("mia", None)
    lab.labslurm("user", "unlock", "mia")
    assert person.run("mia", MIA, "whoami") == "mia"


def test_managed_answers_only_the_clusters_hosts(lab, person):
    address = lab.hosts()["control"]["address"]
    assert [is_answered(lab, host, address) for host in ("b", "dc")] == [True, False]
    assert lab.on("control", "ss -Hltn 'sport = :7636'").split()[3::5] == [f"{address}:7636"]
    lab.labslurm("remove-node", "b", "--yes")
    assert not is_answered(lab, "b", address)
    lab.labslurm("add-node", "b", "--address", lab.hosts()["b"]["address"])
    assert person.run("mia", MIA, "whoami", host="b") == "mia"


def test_managed_a_class_is_added_whole_or_not_at_all(lab, person):
    sheet, passwords = lab.folder / "class.csv", lab.folder / "passwords.csv"
    lab.labslurm("group", "add", "vision")
    sheet.write_text("Username;Full name;Groups\r\nkai;Kai Öz;vision\r\nzoe;Zoe;nosuch\r\n", encoding="utf-8-sig")
    add = ("user", "add", "--csv", sheet, "--passwords-to", passwords)
    assert "class.csv:3: the directory has no group nosuch" in lab.labslurm(*add, status=2)
    sheet.write_bytes(sheet.read_bytes().replace(b"nosuch", b""))
    assert "Added kai, zoe" in lab.labslurm(*add)
    given = dict(csv.reader(passwords.read_text().splitlines()))
    job = "srun -Q -w b --mem=100M id -Gn"
    assert "vision" in person.run("kai", given["kai"], job)
    lab.labslurm("group", "remove-member", "vision", "kai")
    assert "vision" not in lab.on("b", "id -Gn kai")
    wait_until(lambda: person.run("kai", given["kai"], job) == "kai cluster-users", 60, pause=2)


def test_managed_an_outsider_is_refused(lab, person):
    given = dict(csv.reader((lab.folder / "passwords.csv").read_text().splitlines()))
    lab.labslurm("group", "add-member", "vision", "zoe")
    lab.configure(directory={**MANAGED, "allow_groups": ["vision"]})
    lab.labslurm("install", "--yes")
    assert person.runs_a_job("zoe", given["zoe"]) > 1000
    assert person.run("kai", given["kai"]) is None
    assert person.run("mia", None) is None
    lab.configure(directory=MANAGED)
    lab.labslurm("install", "--yes")
    assert person.run("kai", given["kai"], "whoami") == "kai"


def test_managed_a_removed_user_keeps_their_home_and_nobody_gets_their_uid(lab, person):
    uid = int(lab.on("a", "id -u zoe"))
    job = lab.on("control", "sudo -u zoe sbatch --parsable --hold -D /tmp -o /dev/null --wrap true")
    lab.on("b", f"sudo systemd-run --unit training --uid {uid} sleep 900")
    refusal = lab.labslurm("user", "remove", "zoe", status=1)
    assert f"job {job} of zoe" in refusal
    assert "b: zoe is logged in, or has programs running" in refusal
    lab.on("control", f"sudo scancel {job}")
    lab.on("b", "sudo systemctl stop training")
    assert "stays: /home/zoe on a,b,control" in lab.labslurm("user", "remove", "zoe")
    assert lab.on("b", "id zoe 2>/dev/null; stat -c %u /home/zoe") == str(uid)
    assert "zoe" not in lab.labslurm("group", "list")

    assert "--new-home" in lab.labslurm("user", "add", "zoe", typed="another-zoe-1\n", status=2)
    assert "the home of zoe is /home/zoe-2" in lab.labslurm("user", "add", "zoe", "--new-home", typed="another-zoe-1\n")
    assert person.runs_a_job("zoe", "another-zoe-1") > uid
    assert person.run("zoe", "another-zoe-1", "id -Gn; ls /home/zoe 2>/dev/null || echo no") == "zoe cluster-users\nno"


def test_a_local_user_is_imported_and_can_be_locked_everywhere(lab, person):
    lab.on("a", "sudo -u ivy sh -c 'mkdir -p ~/.ssh; cat >~/.ssh/authorized_keys'", typed=person.public_key.read_text())
    lab.on("b", "sudo useradd -u 1601 bo")
    refusal = lab.labslurm("user", "import", status=1)
    assert "usermod -u 1600 bo" in refusal
    assert "-uid 1601 -exec chown -h 1600" in refusal
    assert "bo on b: uid 1601 -> 1600" in lab.labslurm("user", "align", "--yes")
    lab.on("b", "id ivy", status=1)
    lab.labslurm("user", "import", "ivy")
    assert person.runs_a_job("ivy", IVY) == 1500
    assert person.run("ivy", None, "id -u", host="b") == "1500"
    assert person.run("ivy", None, "stat -c %U .ssh/authorized_keys", host="a") == "ivy"
    lab.labslurm("user", "lock", "ivy")
    assert [person.run("ivy", None, host=host) for host in HOSTS] == [None] * 3
    assert person.run("ivy", IVY) is None
    lab.labslurm("user", "unlock", "ivy")
    assert [person.run("ivy", None, host=host) for host in HOSTS] == [""] * 3


def test_logins_and_jobs_go_on_while_the_directory_is_down(lab, person):
    uid = person.runs_a_job("mia", MIA)
    lab.on("control", "sudo systemctl stop labslurm-slapd")
    for host in HOSTS:
        lab.on(host, "sudo sss_cache -E")
    assert person.runs_a_job("mia", MIA) == uid
    lab.on("control", "sudo systemctl start labslurm-slapd")


def test_a_pam_change_that_breaks_logins_undoes_itself(lab):
    lab.configure(directory=MANAGED, access={"ssh_needs_job": True})
    lab.on("a", "sudo cp /etc/pam.d/common-session /root && sudo tee -a /etc/pam.d/common-session", typed=TRAP)
    before = [lab.on(host, PAM) for host in "ab"]
    assert "a: a fresh login as admin fails" in lab.labslurm("install", "--no-rollback", status=1)
    assert [lab.on(host, PAM) for host in "ab"] == before

    # The same, with labslurm killed as soon as logins are broken.
    watch = "echo watching; until grep -q labslurm-session /etc/pam.d/sshd; do sleep 0.05; done"
    with lab.spawn("sandbox", "ssh", "a", "--", watch) as watcher:
        watcher.stdout.readline()
        with lab.spawn("install") as install:
            watcher.wait(600)
            os.killpg(install.pid, signal.SIGKILL)
    wait_until(lambda: lab.on("a", PAM, status=None) == before[0], pause=1)

    # And by the timer alone.
    arm = "sh /var/lib/labslurm/login-guard.sh arm 8 /etc/pam.d/sshd"
    lab.on("a", f"sudo sh -c '{arm} && echo account required pam_deny.so >/etc/pam.d/sshd'")
    wait_until(lambda: lab.on("a", PAM, status=None) == before[0], pause=1)
    lab.on("a", "sudo cp /root/common-session /etc/pam.d")


def test_ssh_to_a_node_needs_a_job_and_sees_its_card(lab, person):
    lab.configure(directory=MANAGED, access={"ssh_needs_job": True})
    lab.labslurm("install")
    assert person.run("mia", None, host="a") is None
    assert person.run("ivy", None, host="a") is None, "a local account gets past it"
    job = person.run("mia", None, "sbatch --parsable --gres=gpu:1 --mem=200M -o /dev/null --wrap 'sleep 900'")
    wait_until(lambda: lab.job_state(job) == "RUNNING")
    cards = wait_until(lambda: person.run("mia", MIA, "nvidia-smi -L", host="a"))
    assert cards.count("RTX 3090") == 1
    assert person.run("mia", None, host="b") is None
    assert lab.on("a", "nvidia-smi -L").count("RTX 3090") == 2
    assert "No changes" in lab.labslurm("install")
    lab.on("control", f"sudo scancel {job}")


def test_an_imported_user_is_removed_and_their_local_account_holds_the_uid(lab, person):
    assert "local account on a is closed" in lab.labslurm("user", "remove", "ivy")
    assert lab.on("a", "getent passwd 1500; sudo chage -l ivy | grep -c 'Account expires.*1970'").endswith("nologin\n1")
    assert person.run("ivy", IVY) is None
