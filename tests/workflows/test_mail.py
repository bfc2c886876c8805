import json

import pytest
from in_memory.slurm import CONF

from labslurm.features.directory import certificates

MAIL = {"relay": "smtp.lab.example", "from": "cluster@lab.example", "domain": "lab.example"}
LOGIN = {"user": "cluster", "password": {"env": "LAB_SMTP"}}
SETTINGS = "/etc/labslurm-mail/relay.json"
OURS = "MailProg=/usr/local/libexec/labslurm/queue-mail\n"


def configure(lab, settings=(), **keys):
    lab.configure(settings=settings, notify={"mail": MAIL | LOGIN | keys})


def placed(lab, host="head"):
    return json.loads(lab.world.hosts[host].files[SETTINGS])


@pytest.fixture
def mailing(lab):
    lab.patch.setenv("LAB_SMTP", "first secret")
    configure(lab)
    lab.run("install --yes")
    return lab


def test_it_goes_on_and_off_under_a_job(lab):
    lab.patch.setenv("LAB_SMTP", "first secret")
    lab.start_job("a")
    head = lab.world.hosts["head"]
    configure(lab)
    assert lab.json("plan")["drains"] == []
    said = lab.run("install --yes")
    assert OURS in head.text(CONF)
    assert "No changes" in lab.run("install")
    holders = [path for it in lab.world.hosts.values() for path, text in it.files.items() if b"first secret" in text]
    assert holders == [SETTINGS]
    assert "first secret" not in said
    lab.configure()
    assert lab.json("plan")["drains"] == []
    lab.run("install --yes")
    assert "MailProg=/bin/true\n" in head.text(CONF)
    assert SETTINGS not in head.files
    assert "labslurm-mail" not in head.active


def test_a_new_password_reaches_the_controller(mailing):
    mailing.patch.setenv("LAB_SMTP", "second secret")
    assert "password has changed" in mailing.run("install --yes")
    assert placed(mailing)["password"] == "second secret"
    assert "No changes" in mailing.run("install")


@pytest.mark.parametrize("change", [{"relay": "other.example"}, {"user": "other"}, {"tls": "implicit"}])
def test_the_controllers_password_is_kept_only_for_the_same_login(mailing, change):
    mailing.patch.delenv("LAB_SMTP")
    configure(mailing, domain="new.example")
    assert "stays the one that the controller has" in mailing.run("install --yes")
    assert placed(mailing)["password"] == "first secret"
    configure(mailing, **change)
    assert "notify.mail.password: the environment variable LAB_SMTP is not set" in mailing.run("install --yes", 2)


def test_a_failed_change_puts_the_earlier_login_back(mailing):
    before = placed(mailing)
    mailing.patch.setenv("LAB_SMTP", "second secret")
    configure(mailing, {"Prolog": "/bin/false"}, relay="other.example")
    assert "as it was before" in mailing.run("install --yes", 1)
    assert placed(mailing) == before


@pytest.mark.parametrize(("relay", "status"), [("smtp.lab.example", 1), ("127.evil.example", 1), ("localhost:25", 0)])
def test_a_password_without_tls_stays_on_the_controller(mailing, relay, status):
    configure(mailing, relay=relay, tls="none")
    assert ("unencrypted" in mailing.run("install --yes", status)) == bool(status)


def test_only_the_certificates_of_a_ca_file_are_placed(mailing):
    key = certificates.new_key()
    (mailing.folder / "ca.pem").write_text(key + (ca := certificates.ca_certificate(key)))
    configure(mailing, ca_cert="ca.pem")
    mailing.run("install --yes")
    assert placed(mailing)["ca"] == ca
    assert not [it for it in mailing.json("doctor", None)["findings"] if "mail" in it["id"]]


@pytest.mark.parametrize("program", ["/usr/bin/smail", None])
def test_a_labs_own_mailprog_wins(mailing, program):
    head = mailing.world.hosts["head"]
    configure(mailing, {"mailprog": program})
    assert "left to the MailProg in slurm.settings" in mailing.run("install --yes")
    assert [it for it in head.text(CONF).splitlines() if "MailProg" in it] == [f"MailProg={program}"] * bool(program)
    assert "labslurm-mail" not in head.active
    assert SETTINGS in head.files


def test_a_dead_relay_is_told_and_holds_up_no_change(mailing):
    mailing.world.hosts["head"].relay_failure = "smtp.lab.example:587 does not answer"
    configure(mailing, domain="new.example")
    assert "does not answer" in mailing.run("install --yes")
    assert "does not answer" in mailing.run("verify", 1)
    assert "mail-relay" in [finding["id"] for finding in mailing.json("doctor", None)["findings"]]


def test_it_follows_the_controller_without_the_password_at_hand(mailing):
    before, old = placed(mailing), mailing.world.hosts["head"]
    mailing.patch.delenv("LAB_SMTP")
    (mailing.folder / "hosts.ini").write_text("[controller]\nnew\n[login]\nhead\n[compute]\na\nb\n")
    mailing.run("move-controller --yes")
    assert placed(mailing, "new") == before
    assert "labslurm-mail" in mailing.world.hosts["new"].active - old.active
    assert SETTINGS not in old.files


def test_uninstall_takes_the_password_away(mailing):
    head = mailing.world.hosts["head"]
    mailing.run("uninstall --cluster lab --yes")
    assert SETTINGS not in head.files
    assert "labslurm-mail" not in head.active
