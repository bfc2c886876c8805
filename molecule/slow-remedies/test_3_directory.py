"""Faults of a directory. The campus's are put right by its own administrators, so here by hand."""

import pytest
from campus import Campus
from remedies import assert_well, finding, follow

START = "systemd-run --collect --unit campus-ldap slapd -d0 -f /srv/campus/slapd.conf -h ldap://:1389"
LISTENING = "until ss -ltn | grep -q :1389; do sleep 0.1; done"
BASE = "dc=campus,dc=example"


def modify(name, change):
    return f"printf 'dn: cn={name},{BASE}\\nchangetype: {change}\\n' | slapmodify -f slapd.conf"


def certify(ca, days, address):
    signing = f"-CA {ca}.pem -CAkey {ca}.key -days {days} -extfile names -out server.pem"
    return f"echo subjectAltName=IP:{address} >names; openssl x509 -req -in server.csr {signing}"


OWN_ADDRESS = "$(hostname -I | cut -d' ' -f1)"
ON_THE_SERVER = {
    "directory-bind": modify("reader", "modify\\nreplace: userPassword\\nuserPassword: another"),
    "directory-group": modify("clusterteam", "delete"),
    "directory-base": "sed -i 's/by users read/by * auth/' slapd.conf",
    "directory-no-tls": "sed -i /^TLS/d slapd.conf",
    "directory-expired": "cp 2636.pem server.pem",
    "directory-expiring": certify("ca", 10, OWN_ADDRESS),
    "directory-wrong-name": "cp 3636.pem server.pem",
    "directory-unknown-ca": certify("other-ca", 365, OWN_ADDRESS),
}


@pytest.fixture(scope="module")
def campus(lab, configure):
    configure(directory=Campus(lab, "ldap").ldap())
    lab.labslurm("install", "--yes")
    lab.as_root("dc", "cp -aT /srv/campus /srv/well")
    yield
    configure()
    lab.labslurm("install", "--yes")
    # Without the directory, a planted local account is one that the other hosts lack.
    lab.as_root("cpu", "! grep -q ^lena: /etc/passwd || userdel lena")


def restart_campus(lab, script):
    lab.as_root("dc", f"systemctl stop campus-ldap; cd /srv/campus; {script} && {START} && {LISTENING}")


def test_the_managed_directory_is_stopped(lab, configure):
    configure(directory={"type": "managed"})
    lab.labslurm("install", "--yes")
    lab.as_root("control", "systemctl stop labslurm-slapd")
    follow(lab, finding(lab, "directory-unreachable"))
    assert_well(lab)
    configure()
    lab.labslurm("install", "--yes")


@pytest.mark.parametrize("id", ON_THE_SERVER)
def test_a_change_on_the_campus_server(lab, campus, id):
    restart_campus(lab, ON_THE_SERVER[id])
    found = finding(lab, id)
    restart_campus(lab, "cp -aT /srv/well /srv/campus")
    follow(lab, found)
    assert_well(lab)


@pytest.mark.parametrize(
    ("id", "plant"),
    [
        ("directory-user-unknown", "sed -i 's/ sss//' /etc/nsswitch.conf"),
        ("directory-uid-differs", "echo lena:x:2500:100::/srv/lena:/bin/sh >>/etc/passwd; pwconv"),
    ],
)
def test_a_host_that_sees_another_user_than_the_rest(lab, campus, id, plant):
    lab.as_root("cpu", plant)
    follow(lab, finding(lab, id))
    assert_well(lab)
