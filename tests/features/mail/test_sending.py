import json
from dataclasses import asdict, replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from smtp import USER, Server

from labslurm.onhost import mail, sssd

HEADERS = ["From", "To", "Subject", "Date", "Message-ID", "Auto-Submitted"]
HEADERS += ["Content-Type", "Content-Transfer-Encoding", "MIME-Version"]
BARE = mail.Relay("smtp.lab.example", 587, "cluster@lab.example", domain="lab.example")


def relay_of(server):
    login = {"user": USER, "password": server.password, "ca": server.ca_file.read_text()}
    return replace(BARE, host=server.address, port=server.port, tls=server.tls, **login)


@pytest.fixture
def server(tmp_path):
    with Server("127.0.0.1", tmp_path) as running:
        yield running


@pytest.mark.parametrize("method", ["PLAIN", "LOGIN"])
@pytest.mark.parametrize("tls", ["starttls", "implicit", "none"])
def test_a_mail_arrives(tmp_path, tls, method):
    with Server("127.0.0.1", tmp_path, tls, [method]) as server:
        server.set_password("pässword {{ 1 }}")
        assert mail.send(relay_of(server), ["ada@lab.example"], "Grüße", "één\n.\ntwo\n") == "250 2.0.0 Queued"
    [message] = server.messages
    assert (message.recipients, message["Subject"]) == (["ada@lab.example"], "Grüße")
    assert message.get_content() == "één\n.\ntwo\n"


@pytest.mark.parametrize(
    ("change", "cause", "permanent", "logins"),
    [
        ({"password": "wrong"}, "refused the login of cluster: 535", True, 1),
        ({"user": ""}, "refused mail from cluster@lab.example: 530", True, 0),
        ({"ca": ""}, "is not trusted", False, 0),
        ({"host": "localhost"}, "is not trusted: Hostname mismatch", False, 0),
        ({"tls": "implicit"}, "does not speak TLS as `tls: implicit` expects", False, 0),
        ({"tls": "none"}, "offers no login", False, 0),
    ],
)
def test_a_failure_has_a_plain_cause(server, change, cause, permanent, logins):
    with pytest.raises(mail.MailError, match=cause) as caught:
        mail.check(replace(relay_of(server), **change))
    assert (caught.value.permanent, caught.value.of_message, len(server.logins)) == (permanent, False, logins)


def test_a_relay_that_is_down(server):
    server.stop()
    with pytest.raises(mail.MailError, match="does not answer: Connection refused"):
        mail.check(relay_of(server))


def test_the_password_never_leaves_the_host_unencrypted(tmp_path, monkeypatch):
    assert mail.stays_on_host("10.0.0.1", "10.0.0.1")
    assert not mail.stays_on_host("10.0.0.1", "10.0.0.2")
    with Server("127.0.0.1", tmp_path, "none") as server:
        with pytest.raises(mail.MailError, match="does not offer STARTTLS"):
            mail.check(replace(relay_of(server), tls="starttls"))
        monkeypatch.setattr(mail, "stays_on_host", lambda *_: False)
        with pytest.raises(mail.MailError, match="not sent to it unencrypted"):
            mail.check(relay_of(server))
    assert not server.logins


@pytest.mark.parametrize(("answer", "permanent"), [("550 No such user", True), ("450 Greylisted", False)])
def test_a_refused_recipient(server, answer, permanent):
    server.refusals["bob@lab.example"] = answer
    with pytest.raises(mail.MailError, match=answer) as caught:
        mail.send(relay_of(server), ["bob@lab.example"], "s", "b")
    assert (caught.value.permanent, caught.value.of_message) == (permanent, True)
    assert answer in mail.send(relay_of(server), ["ada@lab.example", "bob@lab.example"], "s", "b")
    assert [message.recipients for message in server.messages] == [["ada@lab.example"]]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from(["\r\nBcc: x@y.example", "=?utf-8?q?=0ABcc:_x?=", "\udcff"])).map("".join))
def test_no_text_adds_a_header(text):
    head = mail.compose(BARE, ["ada@lab.example"], text, text).as_bytes().decode("ascii").partition("\r\n\r\n")[0]
    assert [line.partition(":")[0] for line in head.splitlines() if not line.startswith(" ")] == HEADERS


@pytest.mark.parametrize("text", ["", "ada", "a@b\n", "a@b, c@d", "A <a@b>", "-a@b", "a%c@b", "a@b@c", "a..b@c", "é@b"])
def test_what_is_no_address(text):
    with pytest.raises(mail.MailError, match="not a list of mail addresses"):
        mail.compose(BARE, [text], "s", "b")


@pytest.mark.parametrize(
    ("listed", "domain", "address"),
    [
        (["a.l@uni.example"], "lab.example", "a.l@uni.example"),
        (["not one"], "lab.example", "ada@lab.example"),
        ([], "lab.example", "ada@lab.example"),
        ([], "", None),
    ],
)
def test_a_users_address(monkeypatch, listed, domain, address):
    monkeypatch.setattr(sssd, "mail_addresses", lambda _: listed)
    assert mail.address_of("ada", replace(BARE, domain=domain)) == address


def test_the_settings(tmp_path, monkeypatch):
    monkeypatch.setattr(mail, "SETTINGS", tmp_path / "relay.json")
    assert mail.load() is None
    mail.SETTINGS.write_text(json.dumps(asdict(BARE)))
    assert mail.load() == BARE
    mail.SETTINGS.write_text("{")
    with pytest.raises(mail.MailError, match="labslurm install"):
        mail.load()
