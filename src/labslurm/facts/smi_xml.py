"""The XML of `nvidia-smi -q -x`, taken apart but not yet judged."""

import re
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from labslurm.facts.pci import pci_address
from labslurm.onhost.check_gpus import NO_ACTION, WHEN_YES

_DOCUMENT = re.compile(r"<nvidia_smi_log\b.*</nvidia_smi_log>", re.DOTALL)
_PROCESS_NAME_LINE = re.compile(r"^[ \t]*<process_name>.*</process_name>[ \t\r]*$", re.MULTILINE)
_PROCESS_NAME = re.compile(r"<process_name>.*?(?:</process_name>|\Z)", re.DOTALL)
_PROCESS_LIST = re.compile(r"<(processes|accounted_processes)>.*?(?:</\1>|\Z)", re.DOTALL)
# XML allows neither. onhost/check_gpus.py reads the same on the nodes.
_CONTROL_BYTES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_STRAY_LINE = re.compile(r"^(?!.*</?[A-Za-z]).*[&<].*$", re.MULTILINE)
_FAULTS = ("GPU is lost", "GPU requires reset")


class MigDevice(NamedTuple):
    gpu_instance: int | None
    compute_instance: int | None
    multiprocessors: int | None
    memory_mb: int | None


@dataclass(frozen=True)
class Entry:
    """One <gpu> element. A value that the driver did not give is None."""

    uuid: str | None
    address: str | None
    minor: int | None
    name: str | None
    memory_mb: int | None
    mig: bool
    mig_after_reset: bool
    mig_devices: tuple[MigDevice, ...]
    fault: str | None
    compute_pids: tuple[int, ...]
    ailment: str | None  # why a card that answers should get no new job
    awaits_fabric: bool


@dataclass(frozen=True)
class Listing:
    attached: int | None
    entries: tuple[Entry, ...]


def parse_listing(text: str) -> Listing | None:
    """None unless the text holds a whole document."""
    text = _CONTROL_BYTES.sub("", text)
    start = text.find("<nvidia_smi_log")
    found = _DOCUMENT.match(_without_process_names(text[start:])) if start >= 0 else None
    if not found:
        return None
    try:
        root = ElementTree.fromstring(_STRAY_LINE.sub("", found[0]))
    except (ParseError, DefusedXmlException, UnicodeError):
        return None
    return Listing(_number(_text(root, "attached_gpus")), tuple(_entry(gpu) for gpu in root.findall("gpu")))


def without_processes(xml: str) -> str:
    """Drop users' processes, also from an answer that was cut off."""
    return _PROCESS_LIST.sub(r"<\1/>", _without_process_names(_CONTROL_BYTES.sub("", xml)))


def _without_process_names(xml: str) -> str:
    # Users choose these names, so they must not get the chance to be read as markup.
    return _PROCESS_NAME.sub("", _PROCESS_NAME_LINE.sub("", xml))


def _entry(gpu: Element) -> Entry:
    uuid = _text(gpu, "uuid")
    name = _text(gpu, "product_name")
    memory = _text(gpu, "fb_memory_usage/total")
    values = {value.strip().strip("[]") for value in gpu.itertext()}
    fault = next((fault for fault in _FAULTS if fault in values), None)
    # Healthy cards say this of a fan or a power meter, so it counts only where we need the value.
    if not fault and "Unknown Error" in (name, memory):
        fault = "Unknown Error"
    mig = _text(gpu, "mig_mode/current_mig") == "Enabled"
    return Entry(
        uuid=uuid if re.fullmatch(r"GPU-[0-9A-Za-z-]+", uuid) else None,
        address=pci_address(_text(gpu, "pci/pci_bus_id")) or pci_address(gpu.get("id", "")),
        minor=_number(_text(gpu, "minor_number")),
        name=name if name and name != "N/A" else None,
        memory_mb=_number(memory.removesuffix(" MiB")),
        mig=mig,
        mig_after_reset={"Enabled": True, "Disabled": False}.get(_text(gpu, "mig_mode/pending_mig"), mig),
        mig_devices=tuple(map(_mig_device, gpu.findall("mig_devices/mig_device"))),
        fault=fault,
        compute_pids=tuple(
            pid
            for process in gpu.findall("processes/process_info")
            if {"C", "M"} & set(_text(process, "type").split("+")) and (pid := _number(_text(process, "pid")))
        ),
        ailment=_ailment(gpu),
        awaits_fabric=_text(gpu, "fabric/state") in ("Not Started", "In Progress"),
    )


def _mig_device(device: Element) -> MigDevice:
    return MigDevice(
        _number(_text(device, "gpu_instance_id")),
        _number(_text(device, "compute_instance_id")),
        _number(_text(device, "device_attributes/shared/multiprocessor_count")),
        _number(_text(device, "fb_memory_usage/total").removesuffix(" MiB")),
    )


def _ailment(gpu: Element) -> str | None:
    if flagged := next((words for path, words in WHEN_YES.items() if _text(gpu, path) == "Yes"), None):
        return flagged
    if not re.search(NO_ACTION, action := _text(gpu, "gpu_recovery_action")):
        return f"needs the recovery action {action[:40]}"
    # The volatile counts start again at each reset. The aggregate ones also hold errors that were fixed long ago.
    counts = [count for count in gpu.findall("ecc_errors/volatile/*") if "uncorrectable" in count.tag]
    counts += gpu.findall("ecc_errors/volatile/double_bit/*")
    return "has uncorrectable ECC errors" if any(_number(_text(count, ".")) for count in counts) else None


def _text(element: Element, path: str) -> str:
    words = " ".join((element.findtext(path) or "").split())
    return "".join(character for character in words if character.isprintable())


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,12}", text) else None
