"""The bare Debian disk that every host starts from, built once for each recipe."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from labslurm.errors import LabslurmError
from labslurm.sandbox import paths
from labslurm.sandbox.mirrors import KEYRING, Mirrors, outward_proxies
from labslurm.sandbox.system import last_lines, lock, require_tools

PACKAGES = (
    "ca-certificates",
    "dbus",
    "iproute2",
    "libnss-systemd",
    "libpam-systemd",
    "openssh-server",
    "procps",
    "python3",
    "sudo",
    "systemd",
    "systemd-sysv",
)
# What a machine needs to boot, and what an install would otherwise unpack slowly on an emulated processor.
VM_PACKAGES = (
    "chrony",
    "e2fsprogs",
    "kmod",
    "libnuma1",
    "libpmix2",
    "linux-image-cloud-amd64",
    "logrotate",
    "mdadm",
    "nfs-kernel-server",
    "udev",
)
_FINISH = paths.SCRIPTS / "finish-image.sh"


def _packages(vm: bool) -> tuple[str, ...]:
    return (*PACKAGES, *VM_PACKAGES) if vm else PACKAGES


def location(release: str, vm: bool = False) -> Path:
    recipe = "\n".join([release, platform.machine(), *_packages(vm), _FINISH.read_text()])
    return paths.CACHE / "images" / f"{release}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"


def ensure(release: str, mirrors: Mirrors, report: Callable[[str], None], vm: bool = False) -> Path:
    image = location(release, vm)
    with lock(f"image.{release}.vm" if vm else f"image.{release}"):
        if not image.exists():
            kind = "image for virtual machines (once; a few minutes)" if vm else "image (once; about a minute)"
            report(f"Building the Debian {release} {kind}")
            _build(image, release, mirrors, _packages(vm))
    return image


def _build(image: Path, release: str, mirrors: Mirrors, packages: tuple[str, ...]) -> None:
    require_tools("mmdebstrap", "setpriv", "unshare")
    if not KEYRING.exists():
        raise LabslurmError("This machine lacks Debian's signing keys.", "sudo apt install debian-archive-keyring")
    # Private, because an image holds setuid programs that get no security updates.
    image.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft, log = image.with_suffix(".draft"), image.with_suffix(".log")
    if draft.exists():
        shutil.rmtree(draft)
    # However this command ends, the build's processes and mounts end with it.
    confined = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount-proc", "--pid", "--kill-child"]
    options = [
        "--mode=root",
        "--variant=minbase",
        f"--include={','.join(packages)}",
        f"--keyring={KEYRING}",
        *(f'--aptopt={option} "{value}"' for option, value in mirrors.apt_options.items()),
        f'--customize-hook=sh {shlex.quote(str(_FINISH))} "$1"',
    ]
    with log.open("w") as output:
        build = subprocess.run(
            [*confined, "mmdebstrap", *options, release, draft, *mirrors.sources(release)],
            env={"PATH": os.environ["PATH"], **outward_proxies()},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            check=False,
        )
    if build.returncode != 0:
        raise LabslurmError(
            f"The Debian {release} image could not be built from {mirrors.main}.",
            f"Check that this machine reaches the mirror, or name another with --mirror. The full log is {log}.",
            last_lines(log),
        )
    draft.rename(image)
