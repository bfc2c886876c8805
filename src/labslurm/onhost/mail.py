"""Sending a mail from the controller, through the relay that `notify.mail` names. Written by labslurm."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import smtplib
import socket
import ssl
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from email import policy, utils
from email.message import EmailMessage
from ipaddress import ip_address
from pathlib import Path

from . import sssd

SETTINGS = Path("/etc/labslurm-mail/relay.json")
SECONDS = 20
_ADDRESS = re.compile(r"\w[\w+'=-]*(?:\.[\w+'=-]+)*@[A-Za-z0-9][\w-]*(?:\.[A-Za-z0-9][\w-]*)*", re.ASCII)
# Plain ASCII on the wire, which every relay takes.
_POLICY = policy.SMTP.clone(cte_type="7bit")


class MailError(Exception):
    """`permanent` is a 5xx. `of_message` says that the relay turned down this one mail, and may take others."""

    def __init__(self, cause: str, permanent: bool = False, of_message: bool = False) -> None:
        super().__init__(cause)
        self.permanent, self.of_message = permanent, of_message


@dataclass(frozen=True)
class Relay:
    host: str
    port: int
    sender: str
    tls: str = "starttls"
    domain: str = ""
    user: str = ""
    password: str = field(default="", repr=False)
    ca: str = ""  # As PEM. Without one, the host's own CAs are trusted.

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def load() -> Relay | None:
    """None where mail is not set up. Only root can read the settings."""
    try:
        return Relay(**json.loads(SETTINGS.read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError):
        raise MailError(f"{SETTINGS} cannot be read; `labslurm install` writes it again") from None


def is_address(text: str) -> bool:
    return len(text) <= 254 and _ADDRESS.fullmatch(text) is not None


def address_of(user: str, relay: Relay) -> str | None:
    """The directory's address for this user, or else USER@DOMAIN."""
    return next(filter(is_address, [*sssd.mail_addresses(user), f"{user}@{relay.domain}"]), None)


def one_line(text: str, most: int = 200) -> str:
    """Somebody's text, as it may stand in a header, a line of a mail or a log."""
    plain = "".join(letter if letter.isprintable() else " " for letter in text).strip()
    return plain if len(plain) <= most else f"{plain[: most - 3]}..."


def compose(
    relay: Relay, recipients: Sequence[str], subject: str, body: str, pages: Mapping[str, str] | None = None
) -> EmailMessage:
    """`pages` are HTML files to attach, by name."""
    if not recipients or not all(map(is_address, recipients)):
        raise MailError(f"{one_line(', '.join(recipients))!r} is not a list of mail addresses", True, True)
    message = EmailMessage(_POLICY)
    message["From"] = relay.sender
    message["To"] = ", ".join(recipients)
    # Python would decode an encoded word, line breaks and all.
    message["Subject"] = one_line(subject).replace("=?", "= ?")
    message["Date"] = utils.formatdate(localtime=True)
    message["Message-ID"] = utils.make_msgid(domain=relay.sender.partition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(body.encode(errors="replace").decode())
    for name, page in (pages or {}).items():
        message.add_attachment(page, subtype="html", filename=name, cte="base64")
    return message


def send(
    relay: Relay, recipients: Sequence[str], subject: str, body: str, pages: Mapping[str, str] | None = None
) -> str:
    """Return what the relay answered, with the recipients that it refused if it took others."""
    message = compose(relay, recipients, subject, body, pages)
    with _session(relay) as smtp:
        answers = {recipient: smtp.rcpt(recipient) for recipient in recipients}
        refused = {recipient: answer for recipient, answer in answers.items() if answer[0] not in (250, 251)}
        refusals = "; ".join(f"refused {recipient}: {_said(*answer)}" for recipient, answer in refused.items())
        if len(refused) == len(answers):
            raise MailError(f"{relay} {refusals}", all(code >= 500 for code, _ in refused.values()), True)
        try:
            code, text = smtp.data(message.as_bytes())
        except smtplib.SMTPDataError as error:
            code, text = error.smtp_code, _bytes(error.smtp_error)
        if code != 250:
            raise MailError(f"{relay} refused the mail: {_said(code, text)}", code >= 500, True)
        return "; ".join(filter(None, [_said(code, text), refusals]))


def check(relay: Relay) -> None:
    """Go as far as naming the sender, and send nothing."""
    with _session(relay):
        pass


def main() -> int:
    """check-relay: print what is wrong and exit 1, or else exit 0."""
    try:
        if (relay := load()) is None:
            raise MailError(f"{SETTINGS} is missing; `labslurm install` writes it again")
        check(relay)
    except MailError as error:
        print(error)
        return 1
    return 0


@contextlib.contextmanager
def _session(relay: Relay) -> Iterator[smtplib.SMTP]:
    step = "the connection"
    try:
        with contextlib.closing(_connect(relay)) as smtp:
            smtp.ehlo_or_helo_if_needed()
            if relay.tls == "starttls":
                if not smtp.has_extn("starttls"):
                    raise MailError(f"{relay} does not offer STARTTLS")
                smtp.starttls(context=_tls(relay))
                smtp.ehlo_or_helo_if_needed()
            if relay.user:
                step = f"the login of {relay.user}"
                _log_in(smtp, relay)
            step = f"mail from {relay.sender}"
            code, text = smtp.mail(relay.sender)
            if code != 250:
                raise smtplib.SMTPResponseException(code, text)
            yield smtp
            with contextlib.suppress(OSError):
                smtp.quit()
    except smtplib.SMTPResponseException as error:
        said = _said(error.smtp_code, _bytes(error.smtp_error))
        raise MailError(f"{relay} refused {step}: {said}", error.smtp_code >= 500) from None
    except ssl.SSLCertVerificationError as error:
        raise MailError(f"the certificate of {relay} is not trusted: {error.verify_message}") from None
    except ssl.SSLError as error:
        raise MailError(f"{relay} does not speak TLS as `tls: {relay.tls}` expects: {error.reason}") from None
    except OSError as error:
        raise MailError(f"{relay} does not answer: {one_line(error.strerror or str(error))}") from None


def _connect(relay: Relay) -> smtplib.SMTP:
    # smtplib would look this host's name up, with no time limit.
    name = socket.gethostname()
    name += "" if "." in name else f".{relay.sender.partition('@')[2]}"
    if relay.tls == "implicit":
        return smtplib.SMTP_SSL(relay.host, relay.port, name, timeout=SECONDS, context=_tls(relay))
    return smtplib.SMTP(relay.host, relay.port, name, timeout=SECONDS)


def _tls(relay: Relay) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=relay.ca or None)
    # From Python 3.13, this turns down the usual home-made CA for an extension that it lacks.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _log_in(smtp: smtplib.SMTP, relay: Relay) -> None:
    if relay.tls == "none" and not (
        smtp.sock and stays_on_host(smtp.sock.getsockname()[0], smtp.sock.getpeername()[0])
    ):
        raise MailError(f"{relay} is another host, and the password is not sent to it unencrypted")
    offered = smtp.esmtp_features.get("auth", "").upper().split()
    # smtplib's own login takes only ASCII, and tries a wrong password once for each method.
    if "PLAIN" in offered:
        code, text = smtp.docmd("AUTH", "PLAIN " + _encoded(f"\0{relay.user}\0{relay.password}"))
    elif "LOGIN" in offered:
        code, text = smtp.docmd("AUTH", "LOGIN")
        for answer in (relay.user, relay.password):
            if code == 334:
                code, text = smtp.docmd(_encoded(answer))
    else:
        raise MailError(f"{relay} offers no login by password")
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, text)


def stays_on_host(own: str, peer: str) -> bool:
    return own == peer or ip_address(peer).is_loopback


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _bytes(text: bytes | str) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _said(code: int, text: bytes) -> str:
    return one_line(f"{code} {text.decode(errors='replace')}", 300)
