#!/usr/bin/python3
"""check-gpus NODE ACCEPTED: run before slurmd, to keep a node out of service while gres.conf is wrong for its cards.

Written by labslurm. gres.conf names device files, whose numbers can change with a swap or a reboot.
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
DRIVER_SECONDS = 45
SCONTROL = "/usr/local/bin/scontrol"
REFUSED = Path("/var/lib/labslurm-gpus-refused")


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


def find_problem(accepted: list[dict[str, Any]]) -> str | None:
    code, output = run(["nvidia-smi", "-q", "-x"], DRIVER_SECONDS)
    try:
        return compare(accepted, cards_by_minor(output))
    except ElementTree.ParseError:
        return f"nvidia-smi failed ({code}): {output.strip().splitlines()[0] if output.strip() else 'no output'}"


def has_jobs() -> bool:
    for name in Path("/proc").glob("[0-9]*/comm"):
        with contextlib.suppress(OSError):
            if name.read_bytes() == b"slurmstepd\n" and b"[" in name.with_name("cmdline").read_bytes():
                return True
    return False


def tell_slurm(node: str, problem: str | None) -> bool:
    """Set or clear our own drain, and return whether Slurm answered. Anybody else's drain stays as it is."""
    code, state = run([SCONTROL, "show", "node", node], 3)
    ours = f"Reason={REASON}" in state
    if code == 0 and problem and (ours or not re.search(r"State=\S*DRAIN", state)):
        reason = re.sub(r"[^ -~]|\"", " ", f"{REASON}{problem}; run labslurm refresh-gres {node}")
        if reason not in state:
            run([SCONTROL, "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}"], 5)
    elif code == 0 and ours and not problem:
        run([SCONTROL, "update", f"NodeName={node}", "State=RESUME"], 5)
    return code == 0


def main() -> int:
    node, path = sys.argv[1], Path(sys.argv[2])
    accepted = json.loads(path.read_text()) if path.exists() else []
    if not accepted:
        return 0
    problem = find_problem(accepted)
    if problem is None:
        # Only after a refusal is Slurm asked, so that a sound node starts at once while the controller is down.
        if REFUSED.exists() and tell_slurm(node, None):
            REFUSED.unlink()
        return 0
    REFUSED.touch()
    tell_slurm(node, problem)
    print(f"{problem}. Run `labslurm refresh-gres {node}`.", file=sys.stderr)
    # Without its slurmd, a node's running jobs would be killed after SlurmdTimeout.
    return 0 if has_jobs() else 1


if __name__ == "__main__":
    sys.exit(main())
