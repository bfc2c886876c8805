"""The PCI bus, which tells a host without GPUs from one whose driver is broken."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

ADDRESS = re.compile(r"(?:([0-9a-f]{4,8}):)?([0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", re.IGNORECASE)
_NVIDIA = "0x10de"
_DISPLAY_CONTROLLERS = "0x03"
_OTHER_BRIDGES = "0x0680"


@dataclass(frozen=True)
class PciDevice:
    address: str
    vendor: str
    device_class: str
    driver: str | None
    # For each of the host's processors, in Slurm's order, whether it has CPUs that the kernel calls local to this.
    near_sockets: tuple[bool, ...] = ()

    @property
    def is_nvidia_gpu(self) -> bool:
        """A card's audio and USB functions and NVSwitch bridges have the same vendor, but other classes."""
        return self.vendor.lower() == _NVIDIA and self.device_class.lower().startswith(_DISPLAY_CONTROLLERS)

    @property
    def is_nvswitch(self) -> bool:
        """Under another driver it is a guest's, or an old chipset's bridge."""
        is_bridge = self.vendor.lower() == _NVIDIA and self.device_class.lower().startswith(_OTHER_BRIDGES)
        return is_bridge and (self.driver or "nvidia").startswith("nvidia")


def pci_address(text: str) -> str | None:
    """The kernel's spelling of an address, which nvidia-smi and lspci each write differently."""
    found = ADDRESS.fullmatch(text.strip())
    return f"{int(found[1] or '0', 16):04x}:{found[2].lower()}" if found else None


def gpu_sockets(devices: Iterable[PciDevice], sockets: int) -> dict[str, int]:
    """The socket of each GPU that hangs on exactly one, provided that the kernel counts as many as Slurm does."""
    return {
        pci_address(device.address) or device.address: device.near_sockets.index(True)
        for device in devices
        if device.is_nvidia_gpu and len(device.near_sockets) == sockets > 1 and sum(device.near_sockets) == 1
    }


def bus_order(address: str) -> tuple[int, str]:
    return len(address), address
