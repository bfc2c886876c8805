"""A host's own disk: the few files that it lays over the shared image."""

import os
import shutil
import uuid
from pathlib import Path

from labslurm.sandbox import paths
from labslurm.sandbox.package_cache import PORT
from labslurm.sandbox.state import ACCOUNT, Host, Sandbox
from labslurm.sandbox.system import run

_ACCOUNT_ID = 1000
_HOST_KEY = "etc/ssh/ssh_host_ed25519_key"
_UNIT = "simulated-hardware.service"


def ensure(sandbox: Sandbox, host: Host) -> None:
    folder = sandbox.host_folder(host)
    if folder.exists():
        return
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    draft = folder.with_suffix(".draft")
    if draft.exists():
        shutil.rmtree(draft)
    for part in ("disk", "work", "root", "hardware"):
        (draft / part).mkdir(parents=True)
    _fill(draft / "disk", sandbox, host)
    draft.rename(folder)


def discard(sandbox: Sandbox, host: Host) -> None:
    """Under the name of a draft, which `ensure` removes: half of a disk is never taken for a whole one."""
    folder = sandbox.host_folder(host)
    if folder.exists():
        folder.rename(folder.with_suffix(".draft"))


def public_host_key(sandbox: Sandbox, host: Host) -> str:
    return " ".join((sandbox.host_folder(host) / "disk" / f"{_HOST_KEY}.pub").read_text().split()[:2])


def _fill(root: Path, sandbox: Sandbox, host: Host) -> None:
    apt_options = {
        "Acquire::http::Proxy": f"http://{sandbox.bridge_address}:{PORT}",
        # The cache answers only once it has the whole file.
        "Acquire::http::Timeout": "600",
        **sandbox.mirrors.apt_options,
    }
    files = {
        "etc/hostname": [host.name],
        "etc/machine-id": [uuid.uuid4().hex],
        "etc/hosts": [
            "127.0.0.1\tlocalhost",
            f"127.0.1.1\t{host.name}",
            "",
            "::1\tlocalhost ip6-localhost ip6-loopback",
            "ff02::1\tip6-allnodes",
            "ff02::2\tip6-allrouters",
        ],
        "etc/apt/sources.list": sandbox.mirrors.as_hosts_see_them().sources(host.release or sandbox.release),
        "etc/apt/apt.conf.d/proxy": [f'{option} "{value}";' for option, value in apt_options.items()],
        f"home/{ACCOUNT}/.ssh/authorized_keys": sandbox.key.with_suffix(".pub").read_text().splitlines(),
        f"usr/lib/systemd/system/{_UNIT}": (paths.GUEST_FILES / _UNIT).read_text().splitlines(),
        "usr/lib/simulated-hardware": (paths.GUEST_FILES / "simulated-hardware.sh").read_text().splitlines(),
    }
    for path, lines in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text("\n".join(lines) + "\n")
    (root / "usr/lib/simulated-hardware").chmod(0o755)
    wanted = root / "usr/lib/systemd/system/sysinit.target.wants"
    wanted.mkdir()
    (wanted / _UNIT).symlink_to(f"../{_UNIT}")

    home = root / "home" / ACCOUNT
    (home / ".ssh").chmod(0o700)
    for owned in (home, *home.rglob("*")):
        os.chown(owned, _ACCOUNT_ID, _ACCOUNT_ID)

    (root / _HOST_KEY).parent.mkdir()
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", f"root@{host.name}", "-f", root / _HOST_KEY)
