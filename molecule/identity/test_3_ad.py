"""The cluster moves on to Active Directory."""

import re
from pathlib import Path

from identities import HOSTS, IVY, MIA, mail_address
from lab import wait_until


def ad(campus):
    servers = {"uri": [campus.second_address, campus.address], "base": "ad.example", "bind_dn": "reader@ad.example"}
    return campus.ldap(type="ad", ids="mapped", allow_groups=["GPU Users"], **servers)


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
