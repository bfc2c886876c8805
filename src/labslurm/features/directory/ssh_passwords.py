"""Whether a host's sshd takes a password."""

from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.features.directory.client import Seen
from labslurm.features.directory.client_files import PASSWORDS_ON
from labslurm.features.directory.source import Source
from labslurm.onhost.sshd_settings import password_suffices
from labslurm.transport.session import Session

REMEDY = (
    "Give each a key with `labslurm user add-key NAME KEY`, or set `directory.ssh_passwords: true` and run "
    "`labslurm install`."
)


def takes_password_of(user: str, session: Session) -> bool:
    """For a login from where the administrator is, since sshd's rules may go by the address too."""
    client = (session.ssh_connection.split() or ["127.0.0.1"])[0]
    shown = session.run("sshd", "-T", "-C", f"user={user},host={client},addr={client}").stdout
    return password_suffices({key: value for key, _, value in (line.partition(" ") for line in shown.splitlines())})


def check_turned_off(host: str, seen: Seen, source: Source) -> Iterator[Finding]:
    wanted = source.config.ssh_passwords
    if PASSWORDS_ON in seen.drop_in and not wanted and (wanted is False or not password_suffices(seen.sshd)):
        cause = "it stops taking SSH passwords from the directory's users, so those without a key cannot log in there"
        yield Finding("ssh-passwords-off", (host,), cause, REMEDY, severity="warning")
