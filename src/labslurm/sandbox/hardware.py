"""Showing a host its cards: the PCI bus, the driver's view, and nvidia-smi."""

import json
import os
import shutil
import stat
import time
from dataclasses import asdict
from pathlib import Path

from labslurm.errors import LabslurmError
from labslurm.sandbox import paths
from labslurm.sandbox.cards import MODELS, Card
from labslurm.sandbox.guest.nvidia_smi import mig_minors
from labslurm.sandbox.state import Host
from labslurm.sandbox.system import write_atomically

_NVSWITCH = "0000:05:00.0"
_PROGRAMS = {"nvidia-smi": "nvidia_smi.py", "nvidia-modprobe": "nvidia-modprobe.sh"}


def describe(host: Host, folder: Path) -> None:
    """Update in place the folder that the host has mounted."""
    devices = folder / "pci/devices"
    devices.mkdir(parents=True, exist_ok=True)
    (folder / "pci/drivers/nvidia").mkdir(parents=True, exist_ok=True)
    for device in list(devices.iterdir()):
        if device.name not in [card.pci_address for card in host.cards]:
            shutil.rmtree(device)
    driver = None if host.fault == "no-driver" else "nvidia"
    for card in host.cards:
        _describe_device(devices / card.pci_address, MODELS[card.model].pci_device, "030000", driver)
    if host.fault == "nvswitch":
        _describe_device(devices / _NVSWITCH, "1af1", "068000", "nvidia-nvswitch")
    if any(MODELS[card.model].mig_capable for card in host.cards):
        (folder / "driver/nvidia-caps").mkdir(parents=True, exist_ok=True)
        write_atomically(folder / "driver/nvidia-caps/mig-minors", mig_minors(card.minor for card in host.cards), 0o444)
    cards = [asdict(card) | asdict(MODELS[card.model]) for card in host.cards]
    write_atomically(folder / "driver.json", json.dumps({"cards": cards, "fault": host.fault}))


def sync_driver(host: Host, root: Path) -> None:
    """Give the host under `root` NVIDIA's programs if it has cards, and no device file for a card that is gone."""
    for name, source in _PROGRAMS.items():
        program = root / "usr/bin" / name
        if host.cards:
            program.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(program, (paths.GUEST_FILES / source).read_text(), 0o755)
        else:
            program.unlink(missing_ok=True)
    driven = [] if host.fault == "no-driver" else [f"nvidia{card.minor}" for card in host.cards]
    if driven:
        driven += ["nvidiactl", *(() if host.fault == "no-uvm" else ("nvidia-uvm", "nvidia-uvm-tools"))]
    for device in (root / "dev").glob("nvidia*"):
        if device.is_char_device() and device.name not in driven:
            device.unlink()


def attach_process(pid: int, root: Path) -> None:
    """Kept in the host's /run, so that a reboot forgets it."""
    folder = root / "run/simulated-gpu-processes"
    folder.mkdir(exist_ok=True)
    (folder / str(pid)).touch()


def log_xid(card: Card, xid: int, root: Path) -> None:
    """A container has no kernel log, so it gets a plain file in that format. The machine's own is never written to."""
    log = root / "dev/kmsg"
    if os.path.lexists(log) and not stat.S_ISREG(log.lstat().st_mode):
        raise LabslurmError("The host's /dev/kmsg is not the sandbox's own file.", "Remove it there, and try again.")
    words = f"NVRM: Xid (PCI:{card.pci_address.removesuffix('.0')}): {xid}, pid='<unknown>', name=<unknown>, simulated"
    with open(os.open(log, os.O_RDWR | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW, 0o600), "a+") as file:
        file.seek(0)
        file.write(f"4,{len(file.readlines())},{time.monotonic_ns() // 1000},-;{words}\n")


def _describe_device(device: Path, pci_device: str, pci_class: str, driver: str | None) -> None:
    device.mkdir(exist_ok=True)
    for attribute, value in {"vendor": "10de", "device": pci_device, "class": pci_class}.items():
        write_atomically(device / attribute, f"0x{value}\n", 0o444)
    link = device / "driver"
    if not driver:
        link.unlink(missing_ok=True)
    elif not link.is_symlink():
        (device.parents[1] / "drivers" / driver).mkdir(exist_ok=True)
        link.symlink_to(f"../../drivers/{driver}")
