#!/usr/bin/python3 -I
"""check-gpus NODE ACCEPTED: run before slurmd, to keep a node out of service while gres.conf is wrong for its cards.

Written by labslurm. gres.conf names device files, whose numbers can change with a swap or a reboot.
It also readies the driver for CUDA. check-health, beside it, uses its functions, and drains a node whose cards are the
right ones but unfit for work.
"""

from __future__ import annotations

import contextlib
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

REASON = "labslurm: GPU check: "
HEALTH_REASON = "labslurm: health check: "
AGAIN = "create them again"
DRIVER_SECONDS = 45
SCONTROL = "/usr/local/bin/scontrol"
REFUSED = Path("/var/lib/labslurm-gpus-refused")
# Why Slurm sets a node down. From 23.02 it adds this to the reason that the node has, and signs the whole as its own.
DOWN = "Not responding|ResumeTimeout reached|reboot issued|reboot complete|reboot timed out"
UVM, PCI, PROC = Path("/dev/nvidia-uvm"), Path("/sys/bus/pci/devices"), Path("/proc")
CAPS = Path("/dev/nvidia-caps")
FABRIC_MANAGER = "nvidia-fabricmanager"
NO_ACTION = r"(?i)^$|None|N/A|Not Supported|Not Found|Unknown|deprecated|Permission"
WHEN_YES = {
    "remapped_rows/remapped_row_failure": "has failed to remap a row of its memory",
    "remapped_rows/remapped_row_pending": "has a row remap pending",
    "retired_pages/pending_retirement": "has memory pages waiting to be retired",
    "retired_pages/pending_blacklist": "has memory pages waiting to be retired",
    "gpu_reset_status/reset_required": "requires a reset",
    "gpu_reset_status/drain_and_reset_recommended": "requires a reset",
}


def run(argv: list[str], seconds: int) -> tuple[int | None, str]:
    try:
        process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, errors="replace")
    except OSError as error:
        return 127, str(error.strerror)
    try:
        output = process.communicate(timeout=seconds)[0]
    except subprocess.TimeoutExpired:
        process.kill()  # Not waited for: a process stuck in the driver never ends.
        return None, f"no answer in {seconds} s"
    return process.returncode, output


def without_control_bytes(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", text)


def parse(output: str) -> list[ElementTree.Element]:
    """The <gpu> elements, whatever nvidia-smi printed around them."""
    text = without_control_bytes(output)
    # Users choose the names of their processes, so those must be read neither as markup nor as a fault.
    text = re.sub(r"(?m)^[ \t]*<process_name>.*</process_name>[ \t\r]*$", "", text)
    text = re.sub(r"(?s)<process_name>.*?(?:</process_name>|\Z)", "", text)
    text = re.sub(r"(?m)^(?!.*</?[A-Za-z]).*[&<].*$", "", text)
    document = re.search(r"(?s)<nvidia_smi_log\b.*</nvidia_smi_log>", text)
    return ElementTree.fromstring(document[0] if document else "").findall("gpu")


def cards_by_minor(gpus: list[ElementTree.Element]) -> dict[int, dict[str, Any]]:
    cards = {}
    for gpu in gpus:
        minor, memory = gpu.findtext("minor_number", ""), gpu.findtext("fb_memory_usage/total", "").split(" ")[0]
        if minor.isdigit() and not any("GPU is lost" in text for text in gpu.itertext()):
            cards[int(minor)] = {
                "uuid": gpu.findtext("uuid"),
                "name": gpu.findtext("product_name", "").strip(),
                "memory_mb": int(memory) if memory.isdigit() else 0,
                "mig": gpu.findtext("mig_mode/current_mig") == "Enabled",
                "instances": [instance_of(device) for device in gpu.findall("mig_devices/mig_device")],
            }
    return cards


def instance_of(device: ElementTree.Element) -> dict[str, int]:
    """A MIG instance. What the driver does not say is -1."""
    paths = {
        "gpu_instance": "gpu_instance_id",
        "compute_instance": "compute_instance_id",
        "multiprocessors": "device_attributes/shared/multiprocessor_count",
        "memory_mb": "fb_memory_usage/total",
    }
    found = {key: re.match(r"\s*([0-9]{1,12})", device.findtext(path, "")) for key, path in paths.items()}
    return {key: int(number[1]) if number else -1 for key, number in found.items()}


def instance_ids(instance: dict[str, Any]) -> tuple[int, int]:
    return instance["gpu_instance"], instance["compute_instance"]


def compare_instances(device: str, card: dict[str, Any], accepted: list[dict[str, Any]]) -> str | None:
    if not accepted:
        return f"{device} is now in MIG mode" if card["mig"] else None
    now = {instance_ids(instance): instance for instance in card["instances"]}
    if len(now) < len(accepted):
        lost = f"has {len(now)} of its {len(accepted)}" if card["mig"] else "has left MIG mode and lost its"
        return f"{device} {lost} MIG instances, which do not survive a reboot; {AGAIN}"
    if now.keys() != set(map(instance_ids, accepted)):
        return f"the MIG instances of {device} are not those in gres.conf"
    for then in accepted:
        found = now[instance_ids(then)]
        near = abs(found["memory_mb"] - then["memory_mb"]) <= then["memory_mb"] / 8
        if found["multiprocessors"] != then["multiprocessors"] or not near:
            return f"a MIG instance of {device} has another size than in gres.conf"
    return None


def instance_files(accepted: list[dict[str, Any]]) -> dict[str, int]:
    """The minor number of each device file of the MIG instances, by its name in the driver's table."""
    files: dict[str, int] = {}
    for entry in accepted:
        for it in entry.get("instances", ()):
            name = f"gpu{entry['minor']}/gi{it['gpu_instance']}"
            files.update(zip((f"{name}/access", f"{name}/ci{it['compute_instance']}/access"), it["minors"]))
    return files


def compare_minors(files: dict[str, int]) -> str | None:
    """Another driver could number them differently, and gres.conf would then fence the wrong ones."""
    rows = set(text_of(PROC / "driver/nvidia-caps/mig-minors").splitlines()) if files else set()
    moved = any(f"{name} {minor}" not in rows for name, minor in files.items())
    return "the driver's mig-minors does not have the device numbers of gres.conf" if moved else None


def make_instance_files(files: dict[str, int]) -> str | None:
    """Returns one that cannot be made. slurmd does not start without them."""
    for minor in files.values():
        path = CAPS / f"nvidia-cap{minor}"
        if not path.exists() and (major := re.search(r"(?m)^ *(\d+) nvidia-caps$", text_of(PROC / "devices"))):
            run(["install", "-d", "-m", "755", str(CAPS)], 1)
            run(["mknod", "-m", "444", str(path), "c", major[1], str(minor)], 1)
        if not path.exists():
            return str(path)
    return None


def same_model(card: dict[str, Any], accepted: dict[str, Any]) -> bool:
    # ECC and the driver take a varying part of the memory.
    memory = accepted["memory_mb"] or 0
    near = abs(card["memory_mb"] - memory) <= memory / 8
    return bool(card["uuid"] == accepted["uuid"] or (card["name"] == accepted["name"] and near))


def compare(accepted: list[dict[str, Any]], cards: dict[int, dict[str, Any]]) -> str | None:
    excluded = {entry["uuid"] for entry in accepted if entry["excluded"]}
    for entry in accepted:
        device, card = f"/dev/nvidia{entry['minor']}", cards.get(entry["minor"])
        if entry["excluded"]:
            continue
        if card is None:
            return f"the {entry['name']} at {entry['pci_address']} ({entry['uuid']}) is gone from {device}"
        if card["uuid"] in excluded:
            return f"{device} is now the excluded card {card['uuid']}"
        if not same_model(card, entry):
            return f"{device} is now {card['name']}, not {entry['name']}"
        if problem := compare_instances(device, card, entry.get("instances", [])):
            return problem
    for minor in sorted(cards.keys() - {entry["minor"] for entry in accepted}):
        return f"/dev/nvidia{minor} ({cards[minor]['name']}) is not in gres.conf, so every job could open it"
    return None


def ailment(gpu: ElementTree.Element) -> str | None:
    if any("GPU requires reset" in text for text in gpu.itertext()):
        return "requires a reset"
    for path, words in WHEN_YES.items():
        if gpu.findtext(path, "").strip() == "Yes":
            return words
    if not re.search(NO_ACTION, action := gpu.findtext("gpu_recovery_action", "").strip()):
        return f"needs the recovery action {action[:40]}"
    # The volatile counts start again at each reset. The aggregate ones also hold errors that were mended long ago.
    counts = [count for count in gpu.findall("ecc_errors/volatile/*") if "uncorrectable" in count.tag]
    counts += gpu.findall("ecc_errors/volatile/double_bit/*")
    failing = any(re.fullmatch("[1-9][0-9]*", (count.text or "").strip()) for count in counts)
    return "has uncorrectable ECC errors" if failing else None


def ailing_card(accepted: list[dict[str, Any]], gpus: list[ElementTree.Element]) -> str | None:
    for gpu in gpus:
        # One that requires a reset may have forgotten its UUID.
        uuid, place = gpu.findtext("uuid", ""), gpu.get("id", "").lower()
        for entry in accepted:
            is_it = entry["uuid"] == uuid or place.endswith(entry["pci_address"])
            if is_it and not entry["excluded"] and (words := ailment(gpu)):
                return f"the {entry['name']} at {entry['pci_address']} {words}"
    return None


def text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return ""


def make_uvm() -> bool:
    """False if CUDA will lack its device file, which neither a boot nor nvidia-smi makes."""
    # A driver with neither of these has no such module.
    if UVM.exists() or not (shutil.which("nvidia-modprobe") or (PROC / "driver/nvidia").exists()):
        return True
    run(["nvidia-modprobe", "-u", "-c=0"], 5)
    if not UVM.exists():
        # Ubuntu's driver packages come without nvidia-modprobe.
        run(["modprobe", "nvidia-uvm"], 5)
        if major := re.search(r"^ *(\d+) nvidia-uvm$", text_of(PROC / "devices"), re.MULTILINE):
            for minor, path in enumerate((str(UVM), f"{UVM}-tools")):
                run(["mknod", "-m", "666", path, "c", major[1], str(minor)], 1)
    return UVM.exists()


def lacks_fabric_manager() -> bool:
    switches = [
        device
        for device in PCI.glob("*")
        if (text_of(device / "vendor"), text_of(device / "class")[:6]) == ("0x10de", "0x0680")
        and (not (device / "driver").is_symlink() or (device / "driver").resolve().name.startswith("nvidia"))
    ]
    if not switches or run(["systemctl", "is-active", FABRIC_MANAGER], 5)[0] == 0:
        return False
    # It may run in a container. The kernel keeps 15 letters of a name.
    return not any(text_of(name) == "nv-fabricmanage" for name in PROC.glob("[0-9]*/comm"))


def fabric_problem(gpus: list[ElementTree.Element]) -> str | None:
    if lacks_fabric_manager():
        return f"it has an NVSwitch, but {FABRIC_MANAGER} is not running"
    # From the B200 on, the switches are not on the PCI bus.
    waiting = any(gpu.findtext("fabric/state", "").strip() in ("Not Started", "In Progress") for gpu in gpus)
    return f"its cards are waiting for {FABRIC_MANAGER}" if waiting else None


def ready_for_cuda(gpus: list[ElementTree.Element]) -> None:
    """Only as slurmd starts: whoever stops the fabric manager later, as a reset needs, means to."""
    if gpus:
        make_uvm()
        if fabric_problem(gpus):
            run(["systemctl", "start", FABRIC_MANAGER], 40)


def why_unfit(accepted: list[dict[str, Any]], gpus: list[ElementTree.Element]) -> str | None:
    """Why CUDA would fail on cards that are the right ones."""
    if all(entry["excluded"] for entry in accepted):
        return None
    no_uvm = None if make_uvm() else f"{UVM} cannot be made"
    return ailing_card(accepted, gpus) or fabric_problem(gpus) or no_uvm


def driver_failure(accepted: list[dict[str, Any]], code: int | None, output: str) -> str:
    output = without_control_bytes(output)
    for entry in accepted:
        if re.search(rf"device handle for GPU.*{re.escape(entry['pci_address'])}", output, re.IGNORECASE):
            return f"the driver has lost the {entry['name']} at {entry['pci_address']} ({entry['uuid']})"
    said = output.strip().splitlines()[0][:200] if output.strip() else "no output"
    return f"nvidia-smi failed{'' if code is None else f' ({code})'}: {said}"


def find_problem(node: str, path: Path, starting: bool = False) -> str | None:
    """What is wrong with the cards, and the next step. Unfit cards need a drain, but do not stop slurmd's start."""
    accepted = json.loads(path.read_text()) if path.exists() else []
    if not accepted:
        return None
    code, output = run(["nvidia-smi", "-q", "-x"], DRIVER_SECONDS)
    try:
        gpus = parse(output)
    except ElementTree.ParseError:
        return f"{driver_failure(accepted, code, output)}; run labslurm doctor"
    files = instance_files(accepted)
    changed = compare(accepted, cards_by_minor(gpus)) or compare_minors(files)
    if not changed and (missing := make_instance_files(files)):
        return f"{missing}, a MIG instance's device file, cannot be made; look at its driver"
    if starting:
        ready_for_cuda(gpus)
    # A card that requires a reset may also seem to be gone.
    if unfit := (ailing_card(accepted, gpus) if changed else not starting and why_unfit(accepted, gpus)):
        return f"{unfit}; run labslurm doctor"
    return changed and f"{changed}{', or' if changed.endswith(AGAIN) else ';'} run labslurm refresh-gres {node}"


def has_jobs() -> bool:
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if name.read_bytes() == b"slurmstepd\n" and b"[" in name.with_name("cmdline").read_bytes():
                return True
    return False


def update_for(shown: str, reason: str | None, clears: tuple[str, ...]) -> list[str]:
    """What to change, given `scontrol show node`. Anybody else's drain stays as it is."""
    state = re.search(r"^\s+State=(\S*)", shown, re.MULTILINE)
    given = re.search(r"^\s+Reason=(.*?)(?: \[([^\s@]+)@[^\]]*\])?\s*$", shown, re.MULTILINE)
    states, current, author = state[1] if state else "", given[1] if given else "", given[2] if given else "slurm"
    current, added = re.subn(rf"( : ({DOWN}))+$", "", current)
    slurms_own = author == "slurm" and (not added or re.fullmatch(DOWN, current))
    if reason is None:
        return ["State=RESUME" if "DOWN" in states else "State=UNDRAIN"] if current.startswith(clears) else []
    reason = re.sub(r"[^ -~]|\"", " ", reason)
    in_service = not re.search("DRAIN|DOWN|FAIL", states)
    # Slurm puts a node that it found dead back in service as soon as it registers.
    returning = slurms_own and not re.search("DRAIN|FAIL", states)
    may_replace = returning or current.startswith((REASON, HEALTH_REASON))
    # Without accounting, Slurm 24.11 keeps the reason of a resumed node until its next job. It may be this very one.
    return ["State=DRAIN", f"Reason={reason}"] if in_service or (may_replace and current != reason) else []


def tell_slurm(node: str, reason: str | None, clears: tuple[str, ...] = (REASON,)) -> bool:
    """Drain the node, or without a reason end a drain whose reason starts with one of `clears`. True if that held."""
    code, shown = run([SCONTROL, "show", "node", node], 5)
    if code == 0 and (update := update_for(shown, reason, clears)):
        code = run([SCONTROL, "update", f"NodeName={node}", *update], 5)[0]
    return code == 0


def main() -> int:
    node = sys.argv[1]
    if not Path(sys.argv[2]).exists():
        # After a plain playbook there is nothing to compare with, but the driver must still create the device files.
        with contextlib.suppress(ElementTree.ParseError):
            ready_for_cuda(parse(run(["nvidia-smi", "-q", "-x"], DRIVER_SECONDS)[1]))
    problem = find_problem(node, Path(sys.argv[2]), starting=True)
    if problem is None:
        # Only after a refusal is Slurm asked, so that a sound node starts at once while the controller is down.
        if REFUSED.exists() and tell_slurm(node, None):
            REFUSED.unlink()
        return 0
    with contextlib.suppress(OSError):
        REFUSED.touch()
    tell_slurm(node, REASON + problem)
    print(problem, file=sys.stderr)
    # Without its slurmd, a node's running jobs would be killed after SlurmdTimeout.
    return 0 if has_jobs() else 1


if __name__ == "__main__":
    sys.exit(main())
