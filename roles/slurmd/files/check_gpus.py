#!/usr/bin/python3
"""check-gpus NODE ACCEPTED: run before slurmd, to keep a node out of service while gres.conf is wrong for its cards.

Written by labslurm. gres.conf names device files, whose numbers can change with a swap or a reboot.
check-health, beside it, uses its functions.
"""

from __future__ import annotations

import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

REASON = "labslurm: GPU check: "
HEALTH_REASON = "labslurm: health check: "
DRIVER_SECONDS = 45
SCONTROL = "/usr/local/bin/scontrol"
REFUSED = Path("/var/lib/labslurm-gpus-refused")
# Why Slurm sets a node down. From 23.02 it adds this to the reason that the node has, and signs the whole as its own.
DOWN = "Not responding|ResumeTimeout reached|reboot issued|reboot complete|reboot timed out"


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


def cards_by_minor(xml: str) -> dict[int, dict[str, Any]]:
    cards = {}
    for gpu in ElementTree.fromstring(xml[max(xml.find("<nvidia_smi_log"), 0) :]).iter("gpu"):
        minor, memory = gpu.findtext("minor_number", ""), gpu.findtext("fb_memory_usage/total", "").split(" ")[0]
        if minor.isdigit() and not any("GPU is lost" in text for text in gpu.itertext()):
            cards[int(minor)] = {
                "uuid": gpu.findtext("uuid"),
                "name": gpu.findtext("product_name", "").strip(),
                "memory_mb": int(memory) if memory.isdigit() else 0,
                "mig": gpu.findtext("mig_mode/current_mig") == "Enabled",
            }
    return cards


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
        if card["mig"]:
            return f"{device} is now in MIG mode"
    for minor in sorted(cards.keys() - {entry["minor"] for entry in accepted}):
        return f"/dev/nvidia{minor} ({cards[minor]['name']}) is not in gres.conf, so every job could open it"
    return None


def driver_failure(accepted: list[dict[str, Any]], code: int | None, output: str) -> str:
    for entry in accepted:
        if re.search(rf"device handle for GPU.*{re.escape(entry['pci_address'])}", output, re.IGNORECASE):
            return f"the driver has lost the {entry['name']} at {entry['pci_address']} ({entry['uuid']})"
    said = output.strip().splitlines()[0][:200] if output.strip() else "no output"
    return f"nvidia-smi failed{'' if code is None else f' ({code})'}: {said}"


def find_problem(node: str, path: Path) -> str | None:
    """What is wrong with the cards, and the next step."""
    accepted = json.loads(path.read_text()) if path.exists() else []
    if not accepted:
        return None
    code, output = run(["nvidia-smi", "-q", "-x"], DRIVER_SECONDS)
    try:
        problem = compare(accepted, cards_by_minor(output))
    except ElementTree.ParseError:
        return f"{driver_failure(accepted, code, output)}; run labslurm doctor"
    return problem and f"{problem}; run labslurm refresh-gres {node}"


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
    may_drain = in_service or returning or current.startswith((REASON, HEALTH_REASON))
    return ["State=DRAIN", f"Reason={reason}"] if may_drain and current != reason else []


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
        run(["nvidia-smi", "-q", "-x"], DRIVER_SECONDS)
    problem = find_problem(node, Path(sys.argv[2]))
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
