"""What a host's sshd is set to."""

from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.transport.session import Session


def effective_settings(session: Session) -> dict[str, str]:
    """Empty where there is no sshd, or its configuration does not load."""
    output = session.run("sshd", "-T")
    # An sshd that starts from a socket, as on Ubuntu 24.04, makes this folder only at the first login.
    if "privilege separation directory" in output.stderr and session.run("install", "-d", "/run/sshd").ok:
        output = session.run("sshd", "-T")
    lines = output.stdout.splitlines()
    return {key: value for key, _, value in (line.partition(" ") for line in lines)}


def check_uses_pam(host: str, settings: dict[str, str]) -> Iterator[Finding]:
    if not settings:
        yield Finding("sshd-broken", (host,), "`sshd -T` fails", "Install openssh-server, or fix its settings.")
    elif settings.get("usepam") != "yes":
        yield Finding("sshd-without-pam", (host,), "its sshd does not use PAM", "Set `UsePAM yes` in sshd_config.")
