"""`plan` for hosts that are kept in memory. Their answers are played back, so that only labslurm's work is timed."""

import json
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import pytest

from benchmarks.timing import ratio

sys.path.append(str(Path(__file__).parents[1] / "tests/workflows"))
from in_memory.lab import Lab
from in_memory.machine import Machine
from in_memory.transport import MemorySession, World

MODELS = ("NVIDIA GeForce RTX 3090", "Tesla T4", "NVIDIA A100-SXM4-80GB")


def large_plan():
    (few_seconds, few_bytes), (seconds, most_bytes) = _measure(200), _measure(2000)
    print("    ", ratio(seconds / few_seconds, "times the time", 12))
    print("    ", ratio(most_bytes / few_bytes, "times the memory", 12))


def _measure(count):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        lab = _installed(count, Path(folder), patch)
        _play_back(patch)
        _plan(lab)
        seconds = sorted(_plan(lab) for _ in range(3))[1]
        tracemalloc.start()
        _plan(lab)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    print(f"{f'plan, {count:,} hosts in memory':<38}{seconds:7.2f} s  {peak / 2**20:5.0f} MB", flush=True)
    return seconds, peak


def _installed(count, folder, patch):
    """Neighbours differ in their cards, so that few fold into a range. Like Ubuntu's, each has cloud-init."""
    lab = Lab(folder, patch)
    cards = {"head": [], **{f"gpu{n}": [MODELS[n % 3]] * 4 for n in range(1, count)}}
    lab.world = World({it: Machine(it, f"10.1.{n // 250}.{n % 250 + 1}", cards[it]) for n, it in enumerate(cards)})
    for host in lab.world.hosts.values():
        host.packages.add("cloud-init")
        host.files["/etc/hosts"] += f"127.0.1.1\t{host.name}\n".encode()
    (folder / "hosts.ini").write_text(f"[controller]\nhead\n[compute]\ngpu[1:{count - 1}]\n")
    lab.configure(accounting={"enabled": False, "sampling": False})
    patch.setattr(World, "step", lambda _, act: act())
    lab.run("install")
    return lab


def _play_back(patch):
    """Through JSON, as over a connection."""
    answers, ask = {}, MemorySession.call

    def call(session, action, _seconds=0, /, **arguments):
        key = session.name, action, json.dumps(arguments)
        if key not in answers:
            answers[key] = json.dumps(ask(session, action, **arguments))
        return json.loads(answers[key])

    patch.setattr(MemorySession, "call", call)


def _plan(lab):
    started = time.perf_counter()
    if "No changes" not in (said := lab.run("plan")):
        raise SystemExit(said[-3000:])
    return time.perf_counter() - started
