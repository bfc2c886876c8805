"""A host as a QEMU virtual machine, for what needs a kernel of its own: NFS, RAID, SMT and cgroup v2."""

import os
import platform
import shutil
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

from labslurm.errors import InputError
from labslurm.sandbox import hardware, image, network, paths
from labslurm.sandbox.state import Host, Sandbox
from labslurm.sandbox.system import require_tools, run

QEMU = "qemu-system-x86_64"
_ROOT_SIZE = "8G"
_NVME_BYTES = 256 * 2**20
_UNIT = "simulated-hardware.service"
_MAKE_ROOT = 'mount -t overlay overlay -o "ro,lowerdir=$1:$2" "$3" && mke2fs -q -F -t ext4 -d "$3" "$4" "$5"'


def require_support() -> None:
    if platform.machine() != "x86_64":
        raise InputError("Virtual machines need an x86-64 machine.", "Leave --vm out.")
    require_tools(QEMU, "mke2fs")


def ensure_disks(sandbox: Sandbox, host: Host) -> None:
    """The image and the host's own files become one file system, so its cards are fixed from then on."""
    folder = sandbox.host_folder(host)
    if (folder / "root.img").exists():
        return
    own = folder / "disk"
    hardware.sync_driver(host, root=own)
    hardware.describe(host, own / "usr/lib/simulated-cards")
    shutil.copyfile(paths.GUEST_FILES / "vm-hardware.service", own / "usr/lib/systemd/system" / _UNIT)
    shutil.copyfile(paths.GUEST_FILES / "vm-hardware.sh", own / "usr/lib/simulated-hardware")
    (own / "etc/fstab").write_text("/dev/vda / ext4 defaults 0 0\n")
    for serial in host.disks:
        with (folder / f"nvme-{serial}.img").open("wb") as disk:
            disk.truncate(_NVME_BYTES)
    draft, shared = folder / "root.draft", image.location(sandbox.release, vm=True)
    run("unshare", "--mount", "sh", "-c", _MAKE_ROOT, "sh", own, shared, folder / "root", draft, _ROOT_SIZE)
    draft.rename(folder / "root.img")


def boot(sandbox: Sandbox, host: Host) -> int:
    """Run it until it powers off."""
    port = network.port_name(sandbox.name, sandbox.address(host))
    network.remove_link(port)
    run("ip", "tuntap", "add", "dev", port, "mode", "tap")
    run("ip", "link", "set", port, "addrgenmode", "none", "master", network.bridge_name(sandbox.name))
    run("ip", "link", "set", port, "up")
    try:
        return subprocess.call(
            command(sandbox, host, image.location(sandbox.release, vm=True)), cwd=sandbox.host_folder(host)
        )
    finally:
        network.remove_link(port)


def command(sandbox: Sandbox, host: Host, shared: Path) -> list[str]:
    """Its files are named relative to the host's folder."""
    address = sandbox.address(host)
    kernel_line = f"root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off sandbox_address={address}"
    options = [
        ("-accel", "tcg"),
        ("-cpu", "Nehalem"),
        # With more cores, QEMU's numbering would leave gaps when SMT is turned off, which Slurm cannot bind around.
        ("-smp", "2,sockets=1,cores=1,threads=2"),
        ("-m", "2048"),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-monitor", "unix:monitor,server=on,wait=off"),
        ("-kernel", str(shared / "vmlinuz")),
        ("-initrd", str(shared / "initrd.img")),
        ("-append", kernel_line),
        ("-drive", "file=root.img,format=raw,if=virtio,cache=unsafe"),
        ("-netdev", f"tap,id=lan,ifname={network.port_name(sandbox.name, address)},script=no,downscript=no"),
        ("-device", f"virtio-net-pci,netdev=lan,romfile=,mac={network.mac_address(address)}"),
        ("-device", "virtio-rng-pci"),
    ]
    for number, serial in enumerate(host.disks):
        options.append(("-drive", f"file=nvme-{serial}.img,format=raw,if=none,id=nvme{number},cache=unsafe"))
        options.append(("-device", f"nvme,drive=nvme{number},serial={serial}"))
    return [QEMU, "-nodefaults", *(word for option in options for word in option)]


def press_power_button(sandbox: Sandbox, host: Host) -> None:
    # Through a descriptor, because the path of a socket may have only about 100 characters.
    with suppress(OSError), ExitStack() as stack:
        folder = os.open(sandbox.host_folder(host), os.O_PATH)
        stack.callback(os.close, folder)
        monitor = stack.enter_context(socket.socket(socket.AF_UNIX))
        monitor.settimeout(5)
        monitor.connect(f"/proc/self/fd/{folder}/monitor")
        monitor.sendall(b"system_powerdown\n")
        monitor.shutdown(socket.SHUT_WR)
        while monitor.recv(4096):
            pass
