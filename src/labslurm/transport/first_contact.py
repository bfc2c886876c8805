"""Meeting a host that OpenSSH does not trust or cannot log in to yet, with paramiko."""

import logging
import os
import shlex
import socket
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import paramiko

from labslurm.errors import LabslurmError
from labslurm.inventory.model import Connection
from labslurm.transport.openssh import ssh_command

# It logs a traceback for each failure that it also raises.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
_ADD_KEY = """umask 077; read -r key; mkdir -p .ssh && touch .ssh/authorized_keys || exit
grep -qxF -- "$key" .ssh/authorized_keys && exit
[ -z "$(tail -c 1 .ssh/authorized_keys)" ] || echo >> .ssh/authorized_keys
printf "%s\\n" "$key" >> .ssh/authorized_keys""".replace("\n", "; ")


@dataclass(frozen=True)
class Route:
    """How OpenSSH would reach a host, after ~/.ssh/config and the inventory's options."""

    hostname: str
    port: int
    user: str
    key_name: str  # what known_hosts calls it
    known_hosts: tuple[Path, ...]  # the first is written to
    identities: tuple[Path, ...]
    proxy_command: str | None
    jump: Connection | None
    timeout: int


def route_to(connection: Connection) -> Route:
    shown = subprocess.run(ssh_command(connection, "-G"), capture_output=True, text=True, check=False)
    if shown.returncode != 0:
        raise LabslurmError("OpenSSH does not accept its options", "Correct the inventory.", shown.stderr.splitlines())
    values = defaultdict(list)
    for line in shown.stdout.splitlines():
        key, _, value = line.partition(" ")
        values[key].append(value)
    hostname, port, user = values["hostname"][0], int(values["port"][0]), values["user"][0]
    proxy, jump = next(iter(values["proxycommand"]), None), None
    for hops in values["proxyjump"]:
        *before, last = hops.split(",")
        hop = urlsplit(f"//{last}")
        further = ("-J", ",".join(before)) if before else ()
        jump = Connection(str(hop.hostname), user=hop.username, port=hop.port, ssh_options=further)
        proxy = shlex.join(ssh_command(jump, "-W", "[%h]:%p"))
    for token, value in (("%h", hostname), ("%p", str(port)), ("%r", user), ("%n", connection.address)):
        proxy = proxy and proxy.replace(token, value)
    files = " ".join(values["userknownhostsfile"] + values["globalknownhostsfile"]).split()
    return Route(
        hostname=hostname,
        port=port,
        user=user,
        key_name=next(iter(values["hostkeyalias"]), hostname if port == 22 else f"[{hostname}]:{port}"),
        known_hosts=tuple(Path(name).expanduser() for name in files),
        identities=tuple(Path(name).expanduser() for name in values["identityfile"]),
        proxy_command=proxy,
        jump=jump,
        timeout=connection.timeout,
    )


def known_keys(route: Route) -> dict[str, str]:
    """The type of each recorded key, by its text. ssh-keygen also finds hashed names and patterns."""
    keys: dict[str, str] = {}
    for file in filter(Path.is_file, route.known_hosts):
        found = subprocess.run(["ssh-keygen", "-F", route.key_name, "-f", file], capture_output=True, check=False)
        rows = [line.split() for line in found.stdout.decode(errors="replace").splitlines()]
        keys |= {row[2]: row[1] for row in rows if len(row) >= 3 and not row[0].startswith(("#", "@"))}
    return keys


def record_key(route: Route, key: paramiko.PKey) -> None:
    file = route.known_hosts[0]
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        unended = file.is_file() and file.read_bytes()[-1:] not in (b"", b"\n")
        with file.open("a", encoding="utf-8") as stream:
            stream.write(f"{os.linesep * unended}{route.key_name} {key.get_name()} {key.get_base64()}\n")
    except OSError as error:
        raise LabslurmError(f"cannot write to {file}: {error.strerror}", "Make it writable.") from None


@contextmanager
def handshake(route: Route) -> Iterator[paramiko.Transport]:
    """A connection whose host key has not been checked: the caller must, before it sends a password."""
    try:
        link: socket.socket | paramiko.ProxyCommand = (
            paramiko.ProxyCommand(shlex.join(["sh", "-c", f"exec {route.proxy_command}"]))
            if route.proxy_command
            else socket.create_connection((route.hostname, route.port), route.timeout)
        )
        with paramiko.Transport(link) as transport:
            # Ask for a key of a type that is on record, or a known host would look like a changed one.
            recorded = {"rsa-sha2-512" if kind == "ssh-rsa" else kind for kind in known_keys(route).values()}
            options = transport.get_security_options()
            options.key_types = sorted(options.key_types, key=lambda kind: kind not in recorded)
            transport.start_client(timeout=route.timeout + 15)
            yield transport
    except paramiko.AuthenticationException:
        raise LabslurmError(
            f"the password of {route.user} was refused", "Check it, and that sshd there accepts passwords."
        ) from None
    except (OSError, EOFError, paramiko.SSHException) as error:
        cause = f"it is unreachable over SSH ({getattr(error, 'strerror', None) or error})"
        raise LabslurmError(cause, "Check that it is on, and its address, port and jump host.") from None


def public_key(route: Route) -> Path:
    for identity in route.identities:
        if (public := identity.with_name(f"{identity.name}.pub")).is_file():
            return public
    raise LabslurmError(
        "you have no public key to install", "Make one with `ssh-keygen -t ed25519`, then run `labslurm trust -k`."
    )


def install_key(transport: paramiko.Transport, route: Route, password: str, key: Path) -> None:
    transport.auth_password(route.user, password)
    with transport.open_session(timeout=30) as channel:
        channel.settimeout(60)
        channel.exec_command(shlex.join(["sh", "-c", _ADD_KEY]))
        channel.sendall(key.read_bytes().strip() + b"\n")
        channel.shutdown_write()
        said = channel.makefile_stderr().read().decode(errors="replace")
        if channel.recv_exit_status() != 0:
            raise LabslurmError("your key could not be added there", "Check its ~/.ssh.", said.splitlines()[-3:])
