#!/usr/bin/python3 -IS
"""A stand-in for nvidia-smi on a sandbox host. It answers `-q -x`, `-L` and no arguments, and sets up MIG."""

import json
import os
import re
import stat
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

Card = dict[str, Any]

DESCRIPTION = Path("/run/simulated-hardware/driver.json")
PROCESSES = Path("/run/simulated-gpu-processes")
# As on an A100, the mode outlasts a reboot and the instances do not.
MIG_MODES, MIG_INSTANCES = Path("/var/lib/simulated-mig-modes"), Path("/run/simulated-mig-instances")
DEV = Path("/dev")
DRIVER, CUDA = "535.183.01", "12.2"
MAJOR, CONTROL_MINOR = 195, 255
CAPS_MAJOR = 121  # Kept for local use, so no driver of the machine answers.
PROCESS_MIB = 512
IDLE_WATTS, WATTS_PER_PERCENT, SLOWDOWN_CELSIUS = 20, 3, 95
NOISE = "\0\x1b[0mWARNING: a stray line & a control byte\n"
USAGE = (
    "This simulated nvidia-smi answers only `-q -x`, `-L`, no arguments, `-i CARD -mig 0|1`, "
    "and `mig -i CARD` with `-cgi PROFILE,... -C`, `-dci` or `-dgi`."
)
FAILURES = {
    "mismatch": (18, "Failed to initialize NVML: Driver/library version mismatch\nNVML library version: 535.216"),
    "no-driver": (
        9,
        "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
        "Make sure that the latest NVIDIA driver is installed and running.",
    ),
}


class Profile(NamedTuple):
    compute_slices: int  # of 7
    memory_slices: int  # of 8
    memory_mib: int
    ids: range


PROFILES = {
    "1g.10gb": Profile(1, 1, 9728, range(7, 14)),
    "2g.20gb": Profile(2, 2, 19968, range(3, 6)),
    "3g.40gb": Profile(3, 4, 40192, range(1, 3)),
    "4g.40gb": Profile(4, 4, 40192, range(1, 3)),
    "7g.80gb": Profile(7, 8, 80384, range(1)),
}
MULTIPROCESSORS_PER_SLICE = 14
GPU_INSTANCES, COMPUTE_INSTANCES = 15, 8  # that the driver has numbers for


def cap_minor(card_minor: int, gpu_instance: int) -> int:
    """Its compute instances have the next ones."""
    return 3 + (card_minor * GPU_INSTANCES + gpu_instance) * (1 + COMPUTE_INSTANCES)


def mig_minors(card_minors: Iterable[int]) -> str:
    lines = ["config 1", "monitor 2"]
    for card in range(max(32, *(minor + 1 for minor in card_minors))):
        for gi in range(GPU_INSTANCES):
            lines.append(f"gpu{card}/gi{gi}/access {cap_minor(card, gi)}")
            lines += (
                f"gpu{card}/gi{gi}/ci{ci}/access {cap_minor(card, gi) + 1 + ci}" for ci in range(COMPUTE_INSTANCES)
            )
    return "\n".join(lines) + "\n"


def caps_of(card: Card, gpu_instance: int) -> dict[Path, int]:
    first = cap_minor(card["minor"], gpu_instance)
    return {DEV / f"nvidia-caps/nvidia-cap{minor}": minor for minor in (first, first + 1)}


def instances_of(card: Card) -> dict[int, str]:
    """The profile of each GPU instance, by its id. Each has one compute instance."""
    return {int(file.name): file.read_text() for file in (MIG_INSTANCES / card["uuid"]).glob("*")}


def set_up_mig(card: Card, request: str) -> tuple[int, str]:
    mode, folder, instances = MIG_MODES / card["uuid"], MIG_INSTANCES / card["uuid"], instances_of(card)
    if os.geteuid() != 0:
        return 4, "Insufficient Permissions"
    if not card["mig_capable"] or (request.startswith("mig") and not mode.exists()):
        return 3, "Not Supported"
    if request in ("-mig 0", "mig -dgi"):
        for gi in instances:
            (folder / str(gi)).unlink()
    if request == "-mig 0":
        mode.unlink(missing_ok=True)
    elif request == "-mig 1":
        MIG_MODES.mkdir(exist_ok=True)
        mode.touch()
    for name in request.split()[2].split(",") if request.startswith("mig -cgi") else ():
        if name not in PROFILES:
            return 2, f"This simulated card has the profiles {', '.join(PROFILES)}."
        taken = [PROFILES[it] for it in (*instances.values(), name)]
        free = [gi for gi in PROFILES[name].ids if gi not in instances]
        if not free or sum(it.compute_slices for it in taken) > 7 or sum(it.memory_slices for it in taken) > 8:
            return 7, f"Unable to create a GPU instance using profile {name}: Insufficient Resources"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / str(free[0])).write_text(name)
        instances[free[0]] = name
    return 0, "All done."


def make_device_files(cards: list[Card]) -> None:
    """The real driver has no device files either until root first uses it."""
    for name, minor in {"nvidiactl": CONTROL_MINOR, **{f"nvidia{c['minor']}": c["minor"] for c in cards}}.items():
        with suppress(FileExistsError, PermissionError):
            os.mknod(DEV / name, stat.S_IFCHR, os.makedev(MAJOR, minor))
            (DEV / name).chmod(0o666)
    for card in (card for card in cards if card["mig_capable"] and card["mig"]):
        caps = {DEV / f"nvidia-caps/nvidia-cap{minor}": minor for minor in (1, 2)}
        caps |= {path: minor for gi in card["instances"] for path, minor in caps_of(card, gi).items()}
        for path, minor in caps.items():
            with suppress(FileExistsError, PermissionError):
                path.parent.mkdir(exist_ok=True)
                path.parent.chmod(0o755)
                os.mknod(path, stat.S_IFCHR, os.makedev(CAPS_MAJOR, minor))
                path.chmod(0o400 if minor == 1 else 0o444)


def is_denied(card: Card) -> bool:
    # access() asks the device cgroup, and unlike open() never wakes a real card of the machine.
    device = DEV / f"nvidia{card['minor']}"
    return device.exists() and not os.access(device, os.R_OK | os.W_OK)


def visible_instances(card: Card) -> dict[int, str]:
    def is_open(gi: int) -> bool:
        return all(os.access(path, os.R_OK) or not path.exists() for path in caps_of(card, gi))

    return {gi: name for gi, name in sorted(card["instances"].items()) if is_open(gi)} if card["mig"] else {}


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
    instances.text = None if visible_instances(card) else "None"
    for index, (gi, name) in enumerate(visible_instances(card).items()):
        instance, profile = {"index": index, "gpu_instance_id": gi, "compute_instance_id": 0}, PROFILES[name]
        instance_size = {"shared": {"multiprocessor_count": MULTIPROCESSORS_PER_SLICE * profile.compute_slices}}
        # The card's load is on its first instance.
        usage = memory(profile.memory_mib, min(profile.memory_mib, used_mib(card)) * (gi == min(card["instances"])))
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
    lines = []
    for index, card in enumerate(cards):
        lines.append(f"GPU {index}: {card['product_name']} (UUID: {card['uuid']})")
        for place, (gi, name) in enumerate(visible_instances(card).items()):
            lines.append(f"  MIG {name:<11} Device {place:>2}: (UUID: MIG-{card['uuid'][4:-2]}{gi:02x})")
    return "\n".join(lines)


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
    change = re.fullmatch(r"(mig )?-i (\S+) ((?(1)(?:-cgi \S+ -C|-dci|-dgi)|-mig [01]))", " ".join(arguments))
    if render is None and change is None:
        return 2, USAGE
    if fault in FAILURES:
        return FAILURES[fault]
    if change:
        for slot, card in enumerate(cards):
            if change[2].lower() in (str(slot), card["uuid"].lower(), card["pci_address"], bus_id(card).lower()):
                return set_up_mig(card, f"{change[1] or ''}{change[3]}")
    if render is None:
        return 6, "No devices were found"
    for slot, card in enumerate(cards):
        card["mig"], card["instances"] = (MIG_MODES / card["uuid"]).exists(), instances_of(card)
        if fault == "mig" and slot == 0:
            card["mig"], card["instances"] = True, dict.fromkeys((1, 2), "3g.40gb")
    if os.geteuid() == 0:
        make_device_files(cards)
    if fault == "lost":
        cause = "GPU is lost.  Reboot the system to recover this GPU"
        return 15, f"Unable to determine the device handle for GPU {cards[-1]['pci_address'].upper()}: {cause}"
    for slot, card in enumerate(cards):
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
