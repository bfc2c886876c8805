"""The rows that need no host, and no root."""

import re
import tempfile
from dataclasses import asdict
from functools import partial
from pathlib import Path

from benchmarks.timing import measure, median, ratio, show
from labslurm.sandbox.cards import MODELS, fit
from labslurm.sandbox.guest.nvidia_smi import as_xml


def render():
    few, many = _render(200), _render(2000)
    show("render, 200 nodes", few)
    show("render, 2,000 nodes", many, few, "times the time", 12)
    print("    ", ratio(many.megabytes / few.megabytes, "times the memory", 12))


def _render(count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        nodes = "".join(f"gpu{n} ansible_host=10.1.{n // 250}.{n % 250 + 1}\n" for n in range(count))
        (folder / "hosts.ini").write_text(f"[controller]\ncontrol ansible_host=10.0.0.1\n[compute]\n{nodes}")
        for number in range(count):
            _save_facts(folder / "facts" / f"gpu{number}", number)
        arguments = ("--inventory", folder / "hosts.ini", "--facts", folder / "facts", "--out", folder / "out")
        return median(partial(measure, "labslurm", "render", *arguments, expect="gres.conf"), 3)


def _save_facts(folder, number):
    """Neighbours differ in cards, cores and memory, so that few fold into a range."""
    folder.mkdir(parents=True)
    model, cores = list(MODELS)[number % len(MODELS)], 8 + number % 7 * 4
    (folder / "slurmd-C.txt").write_text(
        f"NodeName={folder.name} CPUs={4 * cores} Boards=1 SocketsPerBoard=2 CoresPerSocket={cores} "
        f"ThreadsPerCore=2 RealMemory={64000 * (1 + number % 11)}\n"
    )
    idle = {**asdict(MODELS[model]), "mig": False, "fault": None, "processes": {}}
    (folder / "nvidia-smi.xml").write_text(as_xml([asdict(card) | idle for card in fit([model] * 4)]))


def help_screen():
    show("labslurm --help", median(partial(measure, "labslurm", "--help", expect="install"), 5))
    listing = measure("labslurm", "--help", expect="labslurm.cli", PYTHONPROFILEIMPORTTIME="1").output
    heavy = sorted(set(re.findall(r"\| +(ansible\w*|paramiko)\b", listing)))
    print("    ", f"imports {', '.join(heavy)} (MISSED)" if heavy else "imports neither Ansible nor paramiko (met)")
