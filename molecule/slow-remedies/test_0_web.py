"""The findings about the web site and `lab`."""

import pytest
from remedies import assert_well, finding, follow

from labslurm.features.web import certificate
from labslurm.features.web.site import CERTIFICATE, KEY


@pytest.fixture(scope="module", autouse=True)
def site(lab, configure):
    configure(web={"enabled": True})
    lab.labslurm("install", "--yes")
    yield
    configure()
    lab.labslurm("install", "--yes")


def test_a_stopped_hub_and_another_program_called_lab(lab):
    lab.as_root("control", "systemctl stop labslurm-hub; cp /bin/true /usr/bin/lab")
    found = [finding(lab, id) for id in ("web-down", "lab-name-taken")]
    lab.as_root("control", "rm /usr/bin/lab")
    for it in found:
        follow(lab, it)
    assert_well(lab)


def test_a_certificate_near_its_end(lab):
    pair = certificate.self_signed([lab.hosts()["control"]["address"]], days=10)
    lab.on("control", f"sudo tee {CERTIFICATE}", typed=pair.chain)
    lab.on("control", f"sudo tee {KEY}", typed=pair.key)
    follow(lab, finding(lab, "web-certificate"))
    assert_well(lab)


def test_an_sshd_that_takes_only_keys(lab, configure):
    lab.as_root("control", "echo PasswordAuthentication no >/etc/ssh/sshd_config.d/00-keys.conf")
    found = finding(lab, "web-passwords")
    assert "Set web.always_take_passwords to true" in found["remedy"]
    configure(web={"enabled": True, "always_take_passwords": True})
    follow(lab, found)
    assert_well(lab)
    lab.as_root("control", "rm /etc/ssh/sshd_config.d/00-keys.conf")


def test_another_program_has_the_port(lab, configure):
    lab.as_root("control", "systemctl stop labslurm-nginx; systemd-run -u theirs python3 -m http.server -d /srv 443")
    assert "Set web.port to a free port such as 8443" in finding(lab, "web-port-taken")["remedy"]
    configure(web={"enabled": True, "port": 8443})
    lab.labslurm("install", "--yes")
    assert_well(lab)
    lab.as_root("control", "systemctl stop theirs")


def test_a_firewall_that_keeps_browsers_out(lab):
    lab.as_root("control", "apt-get -qq install --yes --no-install-recommends ufw")
    lab.as_root("control", "sed -i s/^IPV6=yes/IPV6=no/ /etc/default/ufw; ufw logging off")
    lab.as_root("control", "ufw allow 22/tcp && ufw --force enable")
    lab.labslurm("install", "--yes")
    follow(lab, finding(lab, "web-firewall"))
    assert_well(lab)
    lab.as_root("control", "ufw disable")
