"""What stands in the site's way, and what is wrong with it."""

from collections.abc import Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.features.web import certificate, site
from labslurm.features.web.gather import Seen


def check_host(record: Record) -> Iterator[Finding]:
    name = site.host_of(record)
    host = record.hosts.get(name)
    # Elsewhere, sshd's PAM stack may move whoever asks it into a user's job.
    if host is None or not (host.is_login or (host.is_controller and name not in record.nodes)):
        cause = f"web.host is {name}, which is neither a login host nor a controller that runs no jobs"
        yield Finding("web-host", (), cause, "Name a login host there, or leave the key out.")


def check_platforms(record: Record, seen: Mapping[str, Seen]) -> Iterator[Finding]:
    for name, it in seen.items():
        if it.platform is None and needs_jupyter(record, name):
            cause = "JupyterLab needs /usr/bin/python3 to be 3.10 or later, on x86-64 or 64-bit ARM"
            yield Finding("web-python", (name,), cause, "Upgrade that host, or set web.enabled to false.")


def check_ports(record: Record, seen: Seen, firewall: str | None) -> Iterator[Finding]:
    host, port = site.host_of(record), record.config.web.port
    for number, program in seen.taken_ports.items():
        remedy = (
            "Set web.port to a free port such as 8443, or web.host" if number == port else "Stop it, or set web.host"
        )
        cause = f"{program} listens on port {number}, which the web site needs"
        yield Finding("web-port-taken", (host,), cause, f"{remedy} to another host.")
    if seen.closed_by_firewall:
        opening = {
            "ufw": f"`sudo ufw allow {port}/tcp`",
            "firewalld": f"`sudo firewall-cmd --add-port={port}/tcp`, and the same with --permanent,",
        }
        cause = f"{firewall} has no rule for port {port}, so browsers may not reach the web site"
        remedy = f"Run {opening[firewall or 'ufw']} there, or a rule that admits only the lab's network."
        remedy += " Then run `labslurm install`, so that the new rule is not taken for drift."
        yield Finding("web-firewall", (host,), cause, remedy, severity="warning")


def check_passwords(record: Record, seen: Seen) -> Iterator[Finding]:
    directory = record.config.directory
    ssh_passwords = directory.ssh_passwords if directory else None
    is_closed = seen.takes_only_keys if ssh_passwords is None else not ssh_passwords
    if is_closed and record.config.web.always_take_passwords is None:
        whose = "the directory's users" if ssh_passwords is False else "people"
        cause = f"its sshd takes only keys of {whose}, so the web site refuses their passwords too"
        remedy = (
            "Set web.always_take_passwords to true, which lets in every account there that has a password, old local "
            "ones too, or to false if this is as you want it. "
            + ("Or set directory.ssh_passwords to true, for the directory's users alone. " if directory else "")
            + "Then run `labslurm install`."
        )
        yield Finding("web-passwords", (site.host_of(record),), cause, remedy, severity="warning")


def check_certificate(record: Record, chain: str) -> Iterator[Finding]:
    if (served := certificate.parse(chain)) is None:
        return
    host, name, days = (site.host_of(record),), site.name_of(record), certificate.days_left(served)
    renew = "Run" if certificate.is_ours(served) else "Put a new one in web.certificate and web.key, and run"
    if days < certificate.RENEW_DAYS:
        cause = f"the web site's certificate {'has expired' if days < 0 else f'expires in {days} days'}"
        yield Finding("web-certificate", host, cause, f"{renew} `labslurm install`.", severity="warning")
    elif not certificate.covers(served, name):
        cause = f"the web site's certificate is not for {name}, so browsers will warn"
        remedy = "Set web.name to the name that it is for, and run `labslurm install`."
        yield Finding("web-certificate", host, cause, remedy, severity="warning")


def needs_jupyter(record: Record, host: str) -> bool:
    return record.config.web.enabled and (host in record.nodes or host == site.host_of(record))
