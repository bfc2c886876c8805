"""The way in: the SSH key, the hosts' keys and hosts.ini."""

import os
import shlex
from collections.abc import Sequence

from labslurm.errors import LabslurmError
from labslurm.sandbox import disk
from labslurm.sandbox.state import ACCOUNT, SUDO_PASSWORD, Host, Sandbox
from labslurm.sandbox.system import run, write_atomically


def ensure_key(sandbox: Sandbox) -> None:
    if not sandbox.key.with_suffix(".pub").exists():
        sandbox.key.unlink(missing_ok=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", f"sandbox-{sandbox.name}", "-f", sandbox.key)


def publish(sandbox: Sandbox) -> None:
    """Write what is missing. Both files are the user's to edit from then on."""
    lines = sandbox.known_hosts.read_text().splitlines() if sandbox.known_hosts.exists() else []
    listed = {name for line in lines for name in line.partition(" ")[0].split(",")}
    for host in sandbox.hosts:
        if sandbox.address(host) not in listed:
            lines.append(f"{host.name},{sandbox.address(host)} {disk.public_host_key(sandbox, host)}")
    write_atomically(sandbox.known_hosts, "\n".join(lines) + "\n")
    if not sandbox.inventory.exists():
        write_atomically(sandbox.inventory, render_inventory(sandbox))
    _hand_over(sandbox)


def forget(sandbox: Sandbox, host: Host) -> None:
    lines = sandbox.known_hosts.read_text().splitlines(keepends=True) if sandbox.known_hosts.exists() else []
    others = [line for line in lines if sandbox.address(host) not in line.partition(" ")[0].split(",")]
    write_atomically(sandbox.known_hosts, "".join(others))


def render_inventory(sandbox: Sandbox) -> str:
    lines = [f"# The hosts of sandbox {sandbox.name}. This file goes with `labslurm sandbox down`."]
    for group in ("controller", "compute"):
        members = [host for host in sandbox.hosts if host.group == group]
        lines += ["", f"[{group}]", *(f"{host.name} ansible_host={sandbox.address(host)}" for host in members)]
    lines += [
        "",
        "[all:vars]",
        f"ansible_user={ACCOUNT}",
        f"ansible_ssh_private_key_file={sandbox.key}",
        f"ansible_ssh_common_args='{' '.join(_ssh_options(sandbox))}'",
        *([f"ansible_become_password={SUDO_PASSWORD}"] if sandbox.lived_in else ()),
    ]
    return "\n".join(lines) + "\n"


def ssh_command(sandbox: Sandbox, host: Host, command: Sequence[str]) -> list[str]:
    """One word is a line for the host's shell. Several are a program and its arguments, passed as they are."""
    if not os.access(sandbox.key, os.R_OK):
        raise LabslurmError(f"The key of sandbox {sandbox.name} is not yours.", "Run the same command with sudo.")
    remote = [shlex.join(command)] if len(command) > 1 else command
    options = ["-F", "none", "-i", str(sandbox.key), "-o", "ConnectTimeout=30", *_ssh_options(sandbox)]
    return ["ssh", *options, "--", f"{ACCOUNT}@{sandbox.address(host)}", *remote]


def _ssh_options(sandbox: Sandbox) -> list[str]:
    options = [f"UserKnownHostsFile={sandbox.known_hosts}", "StrictHostKeyChecking=yes", "IdentitiesOnly=yes"]
    return [word for option in options for word in ("-o", option)]


def _hand_over(sandbox: Sandbox) -> None:
    """Let whoever called sudo use the sandbox without it, and keep a labslurm.yml beside hosts.ini."""
    folder = sandbox.folder.stat()
    uid, gid = folder.st_uid, folder.st_gid
    if uid == 0:
        uid, gid = int(os.environ.get("SUDO_UID", 0)), int(os.environ.get("SUDO_GID", 0))
    for path in (sandbox.folder, sandbox.inventory, sandbox.known_hosts, sandbox.key):
        os.chown(path, uid, gid, follow_symlinks=False)
