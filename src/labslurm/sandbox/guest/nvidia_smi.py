#!/usr/bin/python3 -IS
"""A stand-in for nvidia-smi on a sandbox host. It answers `-q -x`, `-L` and no arguments."""

import json
import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

Card = dict[str, Any]

DESCRIPTION = Path("/run/simulated-hardware/driver.json")
PROCESSES = Path("/run/simulated-gpu-processes")
DEV = Path("/dev")
DRIVER, CUDA = "535.183.01", "12.2"
MAJOR, CONTROL_MINOR = 195, 255
PROCESS_MIB = 512
IDLE_WATTS, WATTS_PER_PERCENT, SLOWDOWN_CELSIUS = 20, 3, 95
NOISE = "\0\x1b[0mWARNING: a stray line & a control byte\n"
FAILURES = {
    "mismatch": (18, "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 535.216"),
    "no-driver": (
        9,
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
        "Make sure that the latest NVIDIA driver is installed and running.",
    ),
}


def make_device_files(cards: list[Card]) -> None:
    """The real driver has no device files either until root first uses it."""
    for name, minor in {"nvidiactl": CONTROL_MINOR, **{f"nvidia{c['minor']}": c["minor"] for c in cards}}.items():
        with suppress(FileExistsError, PermissionError):
            os.mknod(DEV / name, stat.S_IFCHR, os.makedev(MAJOR, minor))
            (DEV / name).chmod(0o666)


def is_denied(card: Card) -> bool:
    # access() asks the device cgroup, and unlike open() never wakes a real card of the machine.
    device = DEV / f"nvidia{card['minor']}"
    return device.exists() and not os.access(device, os.R_OK | os.W_OK)


def living_processes() -> dict[int, str]:
    names = {}
    for pid in sorted(int(file.name) for file in PROCESSES.glob("*")):
        with suppress(OSError):
            names[pid] = Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")[0]
    return {pid: name for pid, name in names.items() if name}


def bus_id(card: Card) -> str:
    return f"0000{card['pci_address']}".upper()


def add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        child = SubElement(parent, tag)
        if isinstance(value, dict):
            add(child, **value)
        else:
            child.text = str(value)


def memory(total: int, used: int = 0) -> dict[str, str]:
    return {"total": f"{total} MiB", "reserved": "0 MiB", "used": f"{used} MiB", "free": f"{total - used} MiB"}


def used_mib(card: Card) -> int:
    return int(min(card["memory_mib"], card["load"]["memory_mib"] + PROCESS_MIB * len(card["processes"])))


def add_card(log: Element, card: Card) -> None:
    percent, celsius = card["load"]["percent"], card["load"]["celsius"]
    gpu = SubElement(log, "gpu", id=bus_id(card))
    mig = "Enabled" if card["mig"] else "Disabled" if card["mig_capable"] else "N/A"
    add(gpu, product_name=card["product_name"], product_brand=card["brand"], product_architecture=card["architecture"])
    add(gpu, persistence_mode="Disabled", mig_mode={"current_mig": mig, "pending_mig": mig})
    instances = SubElement(gpu, "mig_devices")
    instances.text = None if card["mig"] else "None"
    for index in range(2 if card["mig"] else 0):
        instance = {"index": index, "gpu_instance_id": index + 1, "compute_instance_id": 0}
        instance_size = {"shared": {"multiprocessor_count": 42}}
        usage = memory(card["memory_mib"] // 2)
        add(instances, mig_device={**instance, "device_attributes": instance_size, "fb_memory_usage": usage})
    add(
        gpu,
        serial="N/A",
        uuid=card["uuid"],
        minor_number=card["minor"],
        gpu_virtualization_mode={"virtualization_mode": "None", "host_vgpu_mode": "N/A"},
        pci={
            "pci_bus": bus_id(card).split(":")[1],
            "pci_device": "00",
            "pci_domain": "0000",
            "pci_device_id": f"{card['pci_device']}10de".upper(),
            "pci_bus_id": bus_id(card),
        },
        fb_memory_usage=memory(card["memory_mib"], used_mib(card)),
        compute_mode="Default",
        utilization={"gpu_util": "N/A" if card["mig"] else f"{percent} %", "memory_util": "0 %"},
        gpu_recovery_action="Reset" if card["fault"] == "recovery" else "None",
        ecc_errors={"volatile": {"dram_correctable": 0, "dram_uncorrectable": 2 if card["fault"] == "ecc" else 0}},
        remapped_rows={
            "remapped_row_pending": "No",
            "remapped_row_failure": "Yes" if card["fault"] == "remap" else "No",
        },
        temperature={
            "gpu_temp": "GPU requires reset" if card["fault"] == "reset" else f"{celsius} C",
            "gpu_temp_slow_threshold": f"{SLOWDOWN_CELSIUS} C",
        },
        gpu_power_readings={"power_draw": f"{IDLE_WATTS + WATTS_PER_PERCENT * percent:.2f} W"},
    )
    processes = SubElement(gpu, "processes")
    for pid, name in card["processes"].items():
        process = {"pid": pid, "type": "C", "process_name": name, "used_memory": f"{PROCESS_MIB} MiB"}
        add(processes, process_info={"gpu_instance_id": "N/A", "compute_instance_id": "N/A", **process})


def as_xml(cards: list[Card]) -> str:
    log = Element("nvidia_smi_log")
    add(log, timestamp=time.ctime(), driver_version=DRIVER, cuda_version=CUDA, attached_gpus=len(cards))
    for card in cards:
        add_card(log, card)
    indent(log, "\t")
    head = '<?xml version="1.0" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">\n'
    return head + tostring(log, encoding="unicode", short_empty_elements=False)


def as_list(cards: list[Card]) -> str:
    return "\n".join(f"GPU {index}: {card['product_name']} (UUID: {card['uuid']})" for index, card in enumerate(cards))


def as_table(cards: list[Card]) -> str:
    rows = [f"{'GPU':>3}  {'Name':<28}{'Bus-Id':<18}{'Memory-Usage':>20}"]
    for index, card in enumerate(cards):
        usage = f"{used_mib(card)}MiB / {card['memory_mib']}MiB"
        rows.append(f"{index:>3}  {card['product_name']:<28}{bus_id(card):<18}{usage:>20}")
    title = f"NVIDIA-SMI (simulated)   Driver Version: {DRIVER}   CUDA Version: {CUDA}"
    rule = f"+{'-' * 75}+"
    return "\n".join([rule, f"| {title:<73} |", rule, *(f"| {row:<73} |" for row in rows), rule])


def answer(arguments: list[str], description: dict[str, Any]) -> tuple[int, str]:
    formats = {(): as_table, ("-L",): as_list, ("--list-gpus",): as_list, ("-q", "-x"): as_xml}
    render = formats.get(tuple(sorted(arguments)))
    cards, fault = description["cards"], description["fault"]
    if render is None:
        return 2, "This simulated nvidia-smi answers only `-q -x`, `-L` and no arguments."
    if fault in FAILURES:
        return FAILURES[fault]
    if os.geteuid() == 0:
        make_device_files(cards)
    if fault == "lost":
        cause = "GPU is lost.  Reboot the system to recover this GPU"
        return 15, f"Unable to determine the device handle for GPU {cards[-1]['pci_address'].upper()}: {cause}"
    for slot, card in enumerate(cards):
        card["mig"] = fault == "mig" and slot == 0
        card["fault"] = fault if slot == len(cards) - 1 else None
        card["processes"] = living_processes() if slot == 0 else {}
    visible = [card for card in cards if not is_denied(card)]
    if not visible:
        return 6, "No devices were found"
    return 0, f"{NOISE}{render(visible)}\n{NOISE}" if fault == "noise" else render(visible)


def main() -> int:
    while (description := json.loads(DESCRIPTION.read_text()))["fault"] == "hang":
        time.sleep(1)
    status, text = answer(sys.argv[1:], description)
    print(text)
    return status


if __name__ == "__main__":
    sys.exit(main())
