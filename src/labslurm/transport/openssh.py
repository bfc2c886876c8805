"""The OpenSSH command for a host, and what its failures mean."""

import os
import re
import subprocess
from pathlib import Path

from labslurm.errors import LabslurmError
from labslurm.inventory.model import Connection

LOGIN_REFUSED = "SSH refused the login"
SUDO_ASKS = "sudo needs a password"
# A host can print these words too, and the administrator is told to run them.
_KEY_REMOVAL = re.compile(r"""ssh-keygen -f (["'])[\w/.@+ -]+\1 -R (["'])[\w.:\[\]-]+\2""")


class ConnectError(LabslurmError):
    """A host could not be used. `kind` says why; only "unreachable" can mean that it is merely switched off."""

    def __init__(self, kind: str, cause: str, remedy: str, evidence: tuple[str, ...] = ()) -> None:
        super().__init__(cause, remedy, evidence)
        self.kind = kind


def ssh_command(connection: Connection, *first_options: str) -> list[str]:
    """OpenSSH keeps the first value that it is given for an option: ours, then the inventory's, then defaults."""
    argv = [connection.ssh_executable, *first_options]
    for flag, value in (("-l", connection.user), ("-p", connection.port), ("-i", connection.key_file)):
        if value is not None:
            argv += [flag, str(value)]
    argv += connection.ssh_options
    defaults = [f"ConnectTimeout={connection.timeout}", "ServerAliveInterval=5", "ServerAliveCountMax=6"]
    defaults.append("BatchMode=yes" if connection.password is None else "NumberOfPasswordPrompts=1")
    return [*argv, *(f"-o{option}" for option in defaults), "--", connection.address]


def ssh_environment(connection: Connection) -> dict[str, str]:
    if connection.password is None or connection.local:
        return dict(os.environ)
    return {
        **os.environ,
        "SSH_ASKPASS": str(Path(__file__).with_name("askpass.sh")),
        "SSH_ASKPASS_REQUIRE": "force",
        "LABSLURM_SSH_PASSWORD": connection.password,
        # OpenSSH starts the way to a jump host with $SHELL, and that login must not be given this password.
        "SHELL": str(Path(__file__).with_name("proxy_shell.sh")),
        "LABSLURM_SHELL": os.environ.get("SHELL") or "/bin/sh",
    }


def in_new_login(connection: Connection, line: str, seconds: float) -> bytes | None:
    """What a shell line prints there, or None if it or the login fails."""
    argv = [*ssh_command(connection, "-oControlPath=none"), line]
    try:
        login = subprocess.run(argv, env=ssh_environment(connection), input=b"", capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return login.stdout if login.returncode == 0 else None


def admits_new_login(connection: Connection) -> bool:
    """An open connection outlives a change that locks its user out, so only a new one can tell."""
    return connection.local or in_new_login(connection, "true", 90) is not None


def explain_failure(connection: Connection, stderr: str) -> ConnectError:
    last_lines = tuple(line.strip() for line in stderr.splitlines() if line.strip())[-3:]
    if "REMOTE HOST IDENTIFICATION HAS CHANGED" in stderr:
        removal = _KEY_REMOVAL.search(stderr)
        return ConnectError(
            "host-key",
            "its SSH host key has changed",
            "If it was reinstalled, forget the old key with "
            f"`{removal[0] if removal else f'ssh-keygen -R {connection.address}'}` and run `labslurm trust`. "
            "If not, find out who answers at its address.",
        )
    for pattern, kind, cause, remedy in _CAUSES:
        if re.search(pattern, stderr):
            return ConnectError(kind, cause, remedy, last_lines)
    return ConnectError(
        "login", "the login ended before labslurm could start", "Try `ssh` and `sudo` on it by hand.", last_lines
    )


_CAUSES = (
    (
        "Host key verification failed",
        "host-key",
        "its SSH host key is not known",
        "Run `labslurm trust` to see and record it; for a host not in the inventory yet, add its name and --address.",
    ),
    (
        r"Permission denied \(|Too many authentication failures",
        "login",
        LOGIN_REFUSED,
        "Check ansible_user and its key (ssh-add one that has a passphrase), or pass -k for a password. "
        "`labslurm trust -k` installs your key. A jump host is given no password, and needs a key.",
    ),
    (
        "a password is required|interactive authentication is required",
        "sudo",
        SUDO_ASKS,
        "Pass -K, or set ansible_become_password in a vault.",
    ),
    (
        "Sorry, try again|incorrect password|Authentication failed",
        "sudo",
        "sudo refused the password",
        "Give the right one with -K or ansible_become_password.",
    ),
    (
        r"python[\d.]*'?: (command )?not found|python[\d.]*'?: No such file",
        "python",
        "it has no python3",
        "Install it there with `apt-get install -y python3`.",
    ),
    (
        "sudo: not found|not in the sudoers|not allowed to (run|execute)|may not run sudo|must have a tty|I'm afraid",
        "sudo",
        "the SSH account cannot use sudo",
        "Let it run any command through sudo without a terminal, or log in as root.",
    ),
    (
        # OpenSSH's words once the server has greeted it. That host is not off: sshd may be stuck on authorized_keys.
        r"(?s)\A(?!.*banner exchange).*Connection to \S+ port \d+ timed out",
        "login",
        "it took the connection, but the login has hung for 30 s",
        "Look on it for a hung mount, such as the SSH account's home.",
    ),
    (
        "Could not resolve hostname|timed out|Connection (refused|reset|closed)|No route to host|is unreachable"
        "|not responding|Host is down|closed by remote host|Broken pipe",
        "unreachable",
        "it is unreachable over SSH",
        "Check that it is on, and its address and port in the inventory.",
    ),
)
