"""Showing a host its cards: the PCI bus, the driver's view, and nvidia-smi."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from labslurm.sandbox import paths
from labslurm.sandbox.cards import MODELS, Card
from labslurm.sandbox.state import Host
from labslurm.sandbox.system import write_atomically


def describe(host: Host, folder: Path) -> None:
    """Update in place the folder that the host has mounted."""
    devices = folder / "pci/devices"
    devices.mkdir(parents=True, exist_ok=True)
    (folder / "pci/drivers/nvidia").mkdir(parents=True, exist_ok=True)
    for device in list(devices.iterdir()):
        if device.name not in [card.pci_address for card in host.cards]:
            shutil.rmtree(device)
    for card in host.cards:
        _describe_device(devices / card.pci_address, card, bound=host.fault != "no-driver")
    cards = [asdict(card) | asdict(MODELS[card.model]) for card in host.cards]
    write_atomically(folder / "driver.json", json.dumps({"cards": cards, "fault": host.fault}))


def sync_driver(host: Host, root: Path) -> None:
    """Give the host under `root` an nvidia-smi if it has cards, and no device file for a card that is gone."""
    program = root / "usr/bin/nvidia-smi"
    if host.cards:
        program.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(program, (paths.GUEST_FILES / "nvidia_smi.py").read_text(), 0o755)
    else:
        program.unlink(missing_ok=True)
    driven = [] if host.fault == "no-driver" else [f"nvidia{card.minor}" for card in host.cards]
    for device in (root / "dev").glob("nvidia*"):
        if device.is_char_device() and device.name not in driven and not (driven and device.name == "nvidiactl"):
            device.unlink()


def attach_process(pid: int, root: Path) -> None:
    """Kept in the host's /run, so that a reboot forgets it."""
    folder = root / "run/simulated-gpu-processes"
    folder.mkdir(exist_ok=True)
    (folder / str(pid)).touch()


def _describe_device(device: Path, card: Card, bound: bool) -> None:
    device.mkdir(exist_ok=True)
    attributes = {"vendor": "0x10de", "device": f"0x{MODELS[card.model].pci_device}", "class": "0x030000"}
    for attribute, value in attributes.items():
        write_atomically(device / attribute, value + "\n", 0o444)
    driver = device / "driver"
    if not bound:
        driver.unlink(missing_ok=True)
    elif not driver.is_symlink():
        driver.symlink_to("../../drivers/nvidia")
