"""A node's cards in Prometheus's text format, in a file that the node exporter reads."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from .gpu_readings import Card, Reading

FILE = Path("/run/labslurm-metrics/gpus.prom")
Series = tuple[Mapping[str, object], float]
# The name after labslurm_gpu_, the figure of a Card, its factor, and the help.
_FIGURES = (
    ("utilization_ratio", "percent", 0.01, "The share of the time in which the card was computing."),
    ("memory_used_bytes", "used_mib", 2**20, "The card's memory in use."),
    ("memory_total_bytes", "total_mib", 2**20, "The card's memory."),
    ("power_watts", "watts", 1, "The power that the card draws."),
    ("temperature_celsius", "celsius", 1, "The card's temperature."),
    ("slowdown_temperature_celsius", "slowdown_celsius", 1, "The temperature at which the card slows itself down."),
)


def render(
    now: float, reading: Reading, holders: Iterable[tuple[str, str, str]], xids: Mapping[tuple[str, int], float]
) -> str:
    """`holders` are a card's UUID, a job and its user."""
    gauges = [_gauge("sampler_timestamp_seconds", "When the sampler wrote this.", [({}, now)])]
    for name, figure, factor, meaning in _FIGURES:
        known = [(_labels(it), getattr(it, figure) * factor) for it in reading.cards if getattr(it, figure) is not None]
        gauges.append(_gauge(f"gpu_{name}", meaning, known))
    jobs = [({"uuid": uuid, "job_id": job, "user": user}, 1) for uuid, job, user in holders]
    faults = [({**_labels(card), "fault": fault, "detail": detail}, 1) for card, fault, detail in reading.faults]
    driver = [({"fault": it[0], "detail": it[1]}, 1) for it in [reading.driver_fault] if it]
    errors = [({"pci": pci, "xid": xid}, time) for (pci, xid), time in xids.items()]
    gauges += [
        _gauge("gpu_job", "The job that holds the card.", jobs),
        _gauge("gpu_fault", "A card that is lost or unfit for work.", faults),
        _gauge("gpu_driver_fault", "The driver gives no figures.", driver),
        _gauge("gpu_xid_timestamp_seconds", "When the driver last logged this error.", errors),
    ]
    return "".join(gauges)


def write(text: str) -> None:
    if not FILE.parent.is_dir():
        FILE.parent.mkdir(0o750, exist_ok=True)
        with contextlib.suppress(LookupError):
            shutil.chown(FILE.parent, group="slurm")
    partial = FILE.with_suffix(".new")
    partial.write_bytes(text.encode())
    partial.chmod(0o644)
    os.replace(partial, FILE)


def _labels(card: Card) -> dict[str, object]:
    return {"uuid": card.uuid, "pci": card.pci, "minor": "" if card.minor is None else card.minor, "model": card.model}


def _gauge(name: str, meaning: str, series: Iterable[Series]) -> str:
    # By their labels, since one that came twice would spoil the whole scrape.
    values = {",".join(f'{key}="{_escaped(it)}"' for key, it in labels.items()): value for labels, value in series}
    lines = [f"labslurm_{name}{f'{{{labels}}}' if labels else ''} {value:.13g}\n" for labels, value in values.items()]
    return "".join([f"# HELP labslurm_{name} {meaning}\n# TYPE labslurm_{name} gauge\n", *lines]) if lines else ""


def _escaped(value: object) -> str:
    text = str(value)
    plain = text if text.isprintable() else "".join(letter if letter.isprintable() else " " for letter in text)
    return plain.replace("\\", "\\\\").replace('"', '\\"')
