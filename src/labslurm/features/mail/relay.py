"""The relay's settings as the controller gets them, with the password and the CA read from where labslurm.yml says."""

import base64
import json
from dataclasses import asdict, replace

from labslurm.config.ca_file import read_ca
from labslurm.config.monitoring import Mail
from labslurm.config.recorded import RecordedPath
from labslurm.errors import InputError
from labslurm.inventory.model import Access
from labslurm.inventory.secret_source import read_secret
from labslurm.onhost.mail import SETTINGS, Relay
from labslurm.plan.tasks import Task

ROLE = "mail_relay"
MODULES = "/usr/local/libexec/labslurm/onhost"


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


def task(host: str, relay: Relay, fault: str | None) -> Task:
    settings = asdict(relay)
    password = base64.b64encode(settings.pop("password").encode()).decode()
    return Task(
        host,
        ROLE,
        {f"{ROLE}_settings": settings},
        watched=(str(SETTINGS.parent), str(SETTINGS), f"{MODULES}/mail.py", f"{MODULES}/sssd.py"),
        fault=fault,
        secrets=lambda _: {f"{ROLE}_password_base64": password},
    )
