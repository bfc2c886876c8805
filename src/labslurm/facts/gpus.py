"""A host's NVIDIA cards. An answer that cannot be trusted is refused, and never read as "no GPUs"."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer

from labslurm.errors import HardwareError
from labslurm.facts.mig import Instance, read_instances
from labslurm.facts.pci import ADDRESS, PciDevice, bus_order, pci_address
from labslurm.facts.smi_xml import Entry, Listing, parse_listing, without_processes
from labslurm.facts.text import printable

# nvidia-smi exits 14 for a damaged infoROM, on cards that work and after a whole answer.
_ANSWERED = (0, 14)
# Parsing costs memory by the tag, attribute and line. Sixteen cards with full accounting logs have 1.5 million.
_MOST_MARKS = 2_000_000
_NO_HANDLE = re.compile(rf"Unable to determine the device handle for GPU(?:[0-9]+: )? ?({ADDRESS.pattern})", re.I)
_NO_DRIVER = re.compile(r"couldn't communicate with|No devices were found|couldn't find libnvidia-ml|Driver Not Loaded")
_FIX_DRIVER = "Fix the driver until `nvidia-smi -q -x` lists every card; `dmesg | grep NVRM` often has the reason."


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    uuid: str
    pci_address: str
    minor: int
    name: str
    # None where the driver gives no size, as for cards that share the host's memory.
    memory_mb: int | None
    instances: tuple[Instance, ...] = ()  # in MIG mode, unless it is excluded

    @model_serializer(mode="wrap")
    def _stored(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A whole card is stored as it always was, so that no digest or file of a cluster without MIG changes."""
        return {key: value for key, value in dump(self).items() if key != "instances" or value}

    @property
    def gpu_count(self) -> int:
        """The GPUs that it is to Slurm."""
        return len(self.instances) or 1

    @property
    def keys(self) -> frozenset[str]:
        """What `exclude_gpus` may call this card, as `card_key` spells it."""
        return frozenset((card_key(self.uuid), card_key(self.pci_address)))


@dataclass(frozen=True)
class SmiOutput:
    # None when nvidia-smi ran out of time.
    exit_code: int | None
    stdout: str
    stderr: str = ""
    mig_minors: str | None = None  # the driver's table, which is read only where a card is in MIG mode


@dataclass(frozen=True)
class GpuReport:
    cards: tuple[Card, ...] = ()
    compute_pids: tuple[int, ...] = ()
    ailments: tuple[tuple[str, str], ...] = ()  # a card's UUID, and why it should get no new job
    awaits_fabric: bool = False


def card_key(uuid_or_address: str) -> str:
    return pci_address(uuid_or_address) or uuid_or_address.strip().lower()


def read_gpus(smi: SmiOutput | None, pci: Sequence[PciDevice] | None, excluded: Collection[str] = ()) -> GpuReport:
    """`smi` is None where nvidia-smi is not installed, and `pci` is None where nobody looked at the bus.

    Excluded cards stay in the report as long as they have a device file, because jobs must be kept from it.
    """
    shunned = {card_key(entry) for entry in excluded}
    on_bus = [device for device in pci or () if device.is_nvidia_gpu and card_key(device.address) not in shunned]
    if smi is None:
        _require_listed(on_bus, set(), "nvidia-smi is not installed")
        return GpuReport()
    if smi.exit_code is None:
        raise HardwareError(
            "nvidia-smi did not answer in time, so the GPU driver is probably hung",
            "Look at `dmesg | grep NVRM` on that host; a hung driver usually needs a reboot.",
        )
    if sum(text.count(mark) for text in (smi.stdout, smi.stderr) for mark in "<=\n") > _MOST_MARKS:
        raise HardwareError(f"nvidia-smi's answer has more than {_MOST_MARKS:,} lines and tags", _FIX_DRIVER)
    listing = parse_listing(smi.stdout)
    messages = _messages(smi)
    lost = _lost_addresses(messages, shunned)
    if listing is None and any(_NO_DRIVER.search(line) for line in messages) and "<gpu" not in smi.stdout:
        _require_listed(on_bus, set(), f"nvidia-smi says: {messages[0]}")
        if pci is not None:
            return GpuReport()
    if listing is None or (smi.exit_code not in _ANSWERED and not lost):
        raise _failure(smi, messages)
    report = _report(listing, shunned, smi.mig_minors)
    _require_whole(listing, lost, report.cards)
    _require_listed(on_bus, {card.pci_address for card in report.cards}, "nvidia-smi does not list it")
    return report


def _messages(smi: SmiOutput) -> list[str]:
    """What nvidia-smi said beside its XML."""
    lines = (line.strip() for line in f"{without_processes(smi.stdout)}\n{smi.stderr}".splitlines())
    return [printable(line[:300]) for line in lines if line and not line.startswith("<")]


def _lost_addresses(messages: Sequence[str], shunned: set[str]) -> set[str]:
    """The excluded cards that the driver has lost. Losing any other is an error, whatever the exit code."""
    lost = set()
    for line in messages:
        if "Unable to determine the device handle" not in line:
            continue
        found = _NO_HANDLE.search(line)
        address = card_key(found[1]) if found else None
        if address is None or address not in shunned:
            raise HardwareError(f"the driver has lost a GPU: {line}", _revive(address))
        lost.add(address)
    return lost


def _failure(smi: SmiOutput, messages: Sequence[str]) -> HardwareError:
    if any("version mismatch" in line for line in messages):
        return HardwareError(
            "NVIDIA driver/library version mismatch: the libraries were upgraded under the loaded kernel module",
            "Reboot that host when its jobs have ended, and keep unattended upgrades away from NVIDIA's packages.",
        )
    if smi.exit_code in _ANSWERED and "<" in smi.stdout:
        return HardwareError("nvidia-smi's answer is cut off or is not valid XML", _FIX_DRIVER)
    status = f" with exit code {smi.exit_code}" if smi.exit_code else ""
    return HardwareError(f"nvidia-smi failed{status}: {messages[0] if messages else 'it gave no reason'}", _FIX_DRIVER)


def _report(listing: Listing, shunned: set[str], mig_minors: str | None) -> GpuReport:
    cards: list[Card] = []
    pids: set[int] = set()
    for entry in listing.entries:
        instances: tuple[Instance, ...] = ()
        if shunned.isdisjoint(card_key(key) for key in (entry.uuid, entry.address) if key):
            _require_usable(entry)
            instances = read_instances(entry, mig_minors, _label(entry), _exclude(entry.address))
            pids.update(entry.compute_pids)
        if entry.uuid and entry.address and entry.minor is not None:
            cards.append(
                Card(
                    uuid=entry.uuid,
                    pci_address=entry.address,
                    minor=entry.minor,
                    name=entry.name or "unknown",
                    memory_mb=entry.memory_mb,
                    instances=instances,
                )
            )
    return GpuReport(
        tuple(sorted(cards, key=lambda card: bus_order(card.pci_address))),
        tuple(sorted(pids)),
        ailments=tuple((entry.uuid, entry.ailment) for entry in listing.entries if entry.uuid and entry.ailment),
        awaits_fabric=any(entry.awaits_fabric for entry in listing.entries),
    )


def _label(entry: Entry) -> str:
    return f"{entry.name or 'the GPU'} ({entry.uuid or 'no UUID'}) at {entry.address or 'an unknown address'}"


def _require_usable(entry: Entry) -> None:
    label = _label(entry)
    if entry.fault == "GPU requires reset":
        raise HardwareError(f'{label} is stuck: the driver says "{entry.fault}"', reset_remedy(entry.address))
    if entry.fault:
        raise HardwareError(f'{label} is broken: the driver says "{entry.fault}"', _revive(entry.address))
    needed = {"minor number": entry.minor, "UUID": entry.uuid, "PCI address": entry.address, "name": entry.name}
    if missing := [what for what, value in needed.items() if value is None]:
        raise HardwareError(
            f"nvidia-smi gives no {' and no '.join(missing)} for {label}",
            "Each card must have a /dev/nvidiaN of its own, which Windows, WSL and some vGPU guests lack. "
            f"Fix the driver, or {_exclude(entry.address)}.",
        )


def _require_whole(listing: Listing, lost: set[str], cards: Sequence[Card]) -> None:
    listed = len(listing.entries)
    unlisted_lost = lost - {entry.address for entry in listing.entries}
    if listing.attached not in (listed, listed + len(unlisted_lost)):
        attached = "does not say how many GPUs are attached" if listing.attached is None else None
        raise HardwareError(
            f"nvidia-smi's answer is incomplete: it {attached or f'counts {listing.attached} attached GPUs'} "
            f"and describes {listed}",
            _FIX_DRIVER,
        )
    for what, field in (("UUID", "uuid"), ("PCI address", "pci_address"), ("minor number", "minor")):
        for value, count in Counter(getattr(card, field) for card in cards).items():
            if count > 1:
                raise HardwareError(f"nvidia-smi gives {count} cards the same {what}, {value}", _FIX_DRIVER)
    instances = [(card.minor, instance) for card in cards for instance in card.instances]
    minors = [minor for _, _, minor in {(card, it.gpu_instance, it.minors[0]) for card, it in instances}]
    for minor, count in Counter(minors + [it.minors[1] for _, it in instances]).items():
        if count > 1:
            raise HardwareError(
                f"nvidia-smi and mig-minors give {count} MIG instances the same device number, {minor}", _FIX_DRIVER
            )


def _require_listed(on_bus: Sequence[PciDevice], listed: set[str], why: str) -> None:
    if unlisted := [device for device in on_bus if card_key(device.address) not in listed]:
        places = ", ".join(f"{device.address} (driver: {device.driver or 'none'})" for device in unlisted)
        addresses = ", ".join(device.address for device in unlisted)
        raise HardwareError(
            f"the PCI bus has an NVIDIA GPU at {places}, but {why}",
            "Install or fix NVIDIA's driver. For a card that is dead, only drives a display or is bound to "
            f"vfio-pci, {_exclude(addresses)}.",
        )


def reset_remedy(address: str | None) -> str:
    return (
        "Once its jobs have ended, reboot that host or run `nvidia-smi --gpu-reset` there. "
        f"If the fault stays or returns, replace the card, or {_exclude(address)}."
    )


def _revive(address: str | None) -> str:
    return f"Power that host off and reseat the card. If it is dead, {_exclude(address)}."


def _exclude(address: str | None) -> str:
    return f"add {address or 'its PCI address'} to this node's `exclude_gpus` in labslurm.yml"
