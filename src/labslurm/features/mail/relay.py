"""The relay's settings as the controller gets them, with the password and the CA read from where labslurm.yml says."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.config.ca_file import read_ca
from labslurm.config.monitoring import Mail
from labslurm.config.recorded import RecordedPath
from labslurm.errors import InputError
from labslurm.inventory.model import Access
from labslurm.inventory.secret_source import read_secret
from labslurm.onhost.mail import SETTINGS, Relay, one_line
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE = "mail_relay"
PROGRAMS = "/usr/local/libexec/labslurm"
CHECK = f"{PROGRAMS}/check-relay"
REMEDY = "Correct `notify.mail` in labslurm.yml and run `labslurm install`, or ask who runs the relay."


def modules(*names: str) -> list[str]:
    return [f"{PROGRAMS}/onhost/{name}.py" for name in names]


def parse(content: bytes | None) -> Relay | None:
    try:
        relay = Relay(**json.loads(content or b""))
    except (ValueError, TypeError):
        return None
    return relay if isinstance(relay.password, str) and isinstance(relay.ca, str) else None


def without_files(mail: Mail) -> Relay:
    return Relay(mail.host, mail.port, mail.sender, mail.tls, mail.domain or "", mail.user or "")


def same_login(one: Relay, other: Relay) -> bool:
    return (one.host, one.port, one.tls, one.user) == (other.host, other.port, other.tls, other.user)


def resolve(mail: Mail, stored: Relay | None, access: Access) -> tuple[Relay, InputError | None]:
    """A password that the controller has for this login need not be at hand. The error then says why it was not."""
    relay = without_files(mail)
    known = stored if stored and same_login(stored, relay) else None
    if isinstance(mail.ca_cert, RecordedPath) and known and known.ca:
        relay = replace(relay, ca=known.ca)
    elif mail.ca_cert:
        relay = replace(relay, ca=read_ca(mail.ca_cert, "notify.mail.ca_cert"))
    try:
        password = read_secret(mail.password, access) if mail.password else ""
    except InputError as error:
        if not (known and known.password):
            raise InputError(f"notify.mail.password: {error.cause}", error.remedy) from None
        return replace(relay, password=known.password), error
    if password and not password.isprintable():
        raise InputError("notify.mail.password is not one line of text", "Put only the password there.")
    return replace(relay, password=password), None


def check_encrypted(mail: Mail, record: Record) -> Iterator[Finding]:
    """The controller checks again where the name leads, each time that it logs in."""
    host = record.hosts[record.controller]
    own = {name.lower() for name in ("localhost", record.controller, host.address, host.fqdn) if name}
    if mail.user and mail.tls == "none" and not (mail.host.lower() in own or re.fullmatch(r"127[.\d]+", mail.host)):
        cause = f"notify.mail has `tls: none`, so its password would go to {mail.host} unencrypted"
        yield Finding(
            "mail-unencrypted", (), cause, "Use `tls: starttls` or `implicit`, or leave out user and password."
        )


def failure(controller: Session) -> str | None:
    """Why the relay would take no mail from the controller. Nothing is sent."""
    output = controller.run(CHECK, timeout=60)
    return None if output.ok else one_line("; ".join(output.last_lines(1)) or "the relay is too slow", 400)


def task(host: str, relay: Relay, fault: str | None) -> Task:
    settings = asdict(relay)
    password = base64.b64encode(settings.pop("password").encode()).decode()
    return Task(
        host,
        ROLE,
        {f"{ROLE}_settings": settings},
        watched=(str(SETTINGS.parent), str(SETTINGS), CHECK, *modules("mail", "sssd")),
        fault=fault,
        needs_test=True,
        secrets=lambda _: {f"{ROLE}_password_base64": password},
    )
