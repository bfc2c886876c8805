"""One cluster goes through a managed directory, an outside LDAP server and AD. The tests run in order."""

import csv
import os
import re
import signal
from pathlib import Path

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from lab import wait_until

from labslurm.catalog.distributions import DISTRIBUTIONS
from labslurm.features.accounting.mariadb import PACKAGES as ACCOUNTING_PACKAGES
from labslurm.features.directory.client import PACKAGES as DIRECTORY_PACKAGES

HOSTS = ("control", "a", "b")
KEYS_ONLY = {"type": "managed"}
MANAGED = {**KEYS_ONLY, "ssh_passwords": True}
MIA, IVY = "mia's {{ pw }} #1", "ivy-local-pw-5"
PAM = "cat /etc/pam.d/sshd; ls /etc/pam.d"
LOGIN_FILES = "cat /etc/nsswitch.conf /etc/pam.d/common-*"
# With our two lines before pam_systemd, this jump lands short, and every session fails.
TRAP = (
    "session [success=2 default=ignore] pam_permit.so\nsession optional pam_systemd.so\nsession requisite pam_deny.so\n"
)


def ad(campus):
    servers = {"uri": [campus.second_address, campus.address], "base": "ad.example", "bind_dn": "reader@ad.example"}
    return campus.ldap(type="ad", ids="mapped", allow_groups=["GPU Users"], **servers)


def mail_address(lab, user):
    """As job mail finds it. Every node has that code."""
    code = f"from onhost import sssd; print(*sssd.mail_addresses({user!r}))"
    return lab.on("a", "cd /usr/local/libexec/labslurm && sudo python3 -B -", typed=code)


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


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"uri": "ldaps://{}:4636"}, "is unreachable"),
        ({"ca_cert": "other-ca.pem"}, "unknown CA"),
        ({"uri": "ldaps://{}:2636"}, "has expired"),
        ({"uri": "ldaps://{}:3636"}, "for another name"),
        ({"bind_password": {"env": "HOME"}}, "wrong password"),
        ({"base": "dc=other,dc=example"}, "It serves dc=campus,dc=example"),
        ({"allow_groups": ["nobodies"]}, "group nobodies does not exist"),
    ],
)
def test_the_preflight_tells_faults_apart_and_logins_still_work(lab, campus, person, change, words):
    directory = campus.ldap(**change)
    lab.configure(directory={**directory, "uri": directory["uri"].format(campus.address)})
    output = lab.labslurm("install", "--yes", status=1)
    assert words in output
    assert "nothing was changed" in output
    assert person.run("mia", MIA, "whoami") == "mia"


def test_ldap_a_member_runs_a_job_and_an_outsider_is_refused(lab, campus, person):
    lab.on("b", "sudo useradd -u 30002 squatter")
    lab.configure(directory=campus.ldap())
    assert "b: squatter has the uid 30002, which is otto's" in lab.labslurm("install", "--yes", status=1)
    assert "squatter on b: uid 30002 ->" in lab.labslurm("user", "align", "--yes")
    assert "sbatch as lena, a user of the directory" in lab.labslurm("install", "--yes", "-v")
    lab.on("b", "sudo userdel squatter")
    assert person.runs_a_job("lena", campus.passwords["people"]) == 30001
    assert person.run("otto", campus.passwords["people"]) is None
    assert "pam_sss(su:account)" in lab.on(
        "control", "sudo -u lou su otto; sudo journalctl -t su", typed=campus.passwords["people"] + "\n"
    )
    assert person.run("mia", MIA) is None
    assert [mail_address(lab, user) for user in ("lena", "mia")] == ["lena@campus.example", ""]
    assert [user["name"] for user in lab.json("user", "list")["users"]] == ["lena", "otto"]
    assert "only lists" in lab.labslurm("user", "remove", "lena", status=1)
    # ssh_needs_job has been turned off too.
    assert "pam.d" not in lab.on("b", "sudo dpkg --verify openssh-server; find /etc/pam.d -name '*labslurm*'")


def test_ldap_with_rfc2307bis_a_vault_and_a_host_with_its_own_sssd(lab, campus, person):
    vault = VaultLib([("default", VaultSecret(b"open"))])
    (lab.folder / "vault.yml").write_bytes(vault.encrypt(f"bind: '{campus.passwords['reader']}'"))
    (lab.folder / "vault-password").write_text("open")
    own = lab.on("b", "sudo sed -i.ours 1d /etc/sssd/sssd.conf && sudo sha256sum /etc/sssd/sssd.conf")
    changes = {"bind_password": {"vault": "vault.yml", "variable": "bind"}, "allow_groups": ["bisteam"]}
    lab.configure(directory=campus.ldap(uri=f"{campus.address}:1636", sssd={"override_shell": "/bin/sh"}, **changes))
    output = lab.labslurm("install", "--yes", "--vault-password-file", "vault-password")
    assert "b: its own sssd set-up is left as it is" in output
    assert "stays the one" not in output
    assert person.runs_a_job("otto", campus.passwords["people"]) == 30002
    assert lab.on("a", "getent passwd otto").endswith(":/bin/sh")
    assert lab.on("b", "sudo sha256sum /etc/sssd/sssd.conf") == own
    lab.on("b", "sudo mv /etc/sssd/sssd.conf.ours /etc/sssd/sssd.conf")


def test_ad_a_nested_member_runs_a_job_and_an_outsider_is_refused(lab, campus, person):
    lab.on("dc", f"sudo ip address replace {campus.second_address}/32 dev lo")
    lab.configure(directory=ad(campus))
    lab.labslurm("install", "--yes", "-v")
    assert person.runs_a_job("ada", campus.passwords["people"]) >= 200000
    assert person.run("oscar", campus.passwords["people"]) is None
    assert "No changes" in lab.labslurm("install")


def test_ad_a_group_with_a_space_in_its_name_restricts_a_partition(lab, campus):
    partitions = {"main": {"default": True}, "staff": {"allow_groups": ["GPU Users"]}}
    lab.configure(directory=ad(campus), partitions=partitions)
    lab.labslurm("install")
    job = "srun -Q -p staff -D /tmp --mem=100M id -un"
    assert lab.on("control", f"sudo -u ada {job}") == "ada"
    assert "not permitted" in lab.on("control", job, status=1)
    lab.configure(directory=ad(campus))
    lab.labslurm("install", "--yes")


def test_ad_people_are_managed_with_an_administrators_password(lab, campus, person):
    def as_admin(*arguments, then="", status=0):
        typed = f"{campus.passwords['administrator']}\n{then}\n"
        return lab.labslurm(*arguments, "--admin", "Administrator", typed=typed, status=status)

    assert "too short" in as_admin("user", "add", "noor", then="abc", status=1)
    assert "noor" not in lab.labslurm("user", "list")
    assert "cannot log in until" in as_admin("user", "add", "noor", "--ssh-key", person.public_key, then="First-pw-11")
    as_admin("group", "add", "robots")
    as_admin("group", "add-member", "robots", "noor")
    assert "robots" in lab.on("b", "id -Gn noor")
    as_admin("group", "add-member", "GPU Users", "noor")
    assert "complexity" in as_admin("user", "passwd", "noor", then="alllowercase", status=1)
    as_admin("user", "passwd", "noor", then="Second-pw-22")
    assert person.run("noor", "Second-pw-22", "whoami") == "noor"
    assert person.run("noor", None, "whoami") == "noor"
    as_admin("user", "change", "noor", "--full-name", "Noor Ünal", "--mail", "noor@ad.example")
    assert re.search("Noor Ünal +noor@ad.example", lab.labslurm("user", "list"))
    assert mail_address(lab, "noor") == "noor@ad.example"
    as_admin("user", "remove-key", "noor", person.public_key)
    assert person.run("noor", None) is None
    as_admin("user", "add-key", "noor", person.public_key)
    assert person.run("noor", None, "whoami") == "noor"
    as_admin("group", "remove-member", "robots", "noor")
    assert "Removed the group" in as_admin("group", "remove", "robots", "--from-domain")
    as_admin("user", "lock", "noor")
    assert person.run("noor", None) is None
    assert "--from-domain" in as_admin("user", "remove", "noor", status=2)
    assert "stays: /home/noor" in as_admin("user", "remove", "noor", "--from-domain")
    assert "noor" not in lab.on("dc", "sudo samba-tool user list")
    as_admin("user", "add", "noor", "--new-home", "--group", "GPU Users", then="First-pw-11")
    assert person.run("noor", "First-pw-11", "pwd") == "/home/noor-2"


def test_ad_an_edited_record_does_not_choose_who_gets_the_administrators_password(lab, campus):
    record = "/var/lib/labslurm/record.json"
    lab.on("control", f"sudo sed -i.ours -E 's#ldaps://[0-9.]+#&:3636#' {record} && sudo grep -q :3636 {record}")
    typed = f"{campus.passwords['administrator']}\n"
    assert "Locked noor" in lab.labslurm("user", "lock", "noor", "--admin", "Administrator", typed=typed)
    lab.on("control", f"sudo mv {record}.ours {record}")


def test_ad_logins_work_with_the_first_server_dead(lab, campus, person):
    lab.on("dc", f"sudo ip address del {campus.second_address}/32 dev lo")
    # oscar has never logged in, so no cache can answer for him.
    lab.on("dc", "sudo samba-tool group addmembers 'Vision Lab' oscar")
    lab.on("control", "sudo sss_cache -E")
    wait_until(lambda: person.run("oscar", campus.passwords["people"], "whoami"), pause=2)
    person.runs_a_job("oscar", campus.passwords["people"])


def test_no_secret_is_left_lying_about(lab, campus):
    stored = lab.on("a", "sudo sed -n 's/^ldap_default_authtok = //p' /etc/sssd/sssd.conf")
    secrets = ["R3ad {{", stored, campus.passwords["administrator"], "Second-pw-22", "First-pw-11", MIA, IVY]
    assert len(stored) > 60
    search = "sudo grep -rlsaFf - /etc /var/log /var/lib/labslurm /var/lib/sss /tmp /root /home /proc/[0-9]*/cmdline"
    for host in HOSTS:
        found = set(lab.on(host, search, typed="\n".join(secrets), status=None).split())
        assert found - {"/var/lib/sss/db/config.ldb"} == {"/etc/sssd/sssd.conf"}
        assert lab.on(host, "sudo stat -c %a /etc/sssd/sssd.conf /var/lib/sss/db/config.ldb").split() == ["600"] * 2
    ours = [*Path.home().glob(".local/state/labslurm/logs/*"), *lab.folder.glob("*")]
    for file in filter(Path.is_file, ours):
        content = file.read_bytes()
        assert [secret for secret in secrets if secret.encode() in content] == [], file


def test_a_removed_node_loses_the_bind_password(lab, campus):
    # As on Ubuntu 22.04, whose pam-auth-update passes over --disable.
    lab.on("b", "sudo sed -i s/--disable/--unknown/ /usr/sbin/pam-auth-update")
    lab.labslurm("remove-node", "b", "--yes")
    lab.on("b", "sudo DEBIAN_FRONTEND=noninteractive pam-auth-update --package")
    assert (
        lab.on("b", "sudo find /etc/sssd /var/lib/sss/db /etc/ssh/sshd_config.d/labslurm* -type f 2>/dev/null; true")
        == ""
    )
    lab.on("b", "id ada || grep pam_sss /etc/pam.d/common-auth", status=1)
