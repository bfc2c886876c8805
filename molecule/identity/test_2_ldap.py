"""The cluster moves from its managed directory to an outside LDAP server."""

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret
from identities import MIA, mail_address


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
