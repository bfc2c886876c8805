"""Gauges as a file for the node exporter's textfile collector. Written by labslurm."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

FOLDER = Path("/run/labslurm-metrics")
_LONGEST_LABEL = 300


class Gauge(NamedTuple):
    name: str  # after labslurm_
    value: float
    labels: Mapping[str, object] = {}


def _quoted(value: object) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in str(value)[:_LONGEST_LABEL])
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def as_text(gauges: Iterable[Gauge]) -> str:
    """The exporter drops a series that comes twice, so the last value wins here."""
    families: dict[str, dict[str, float]] = {}
    for name, value, labels in gauges:
        listed = ",".join(f"{key}={_quoted(text)}" for key, text in labels.items())
        families.setdefault(f"labslurm_{name}", {})[f"{{{listed}}}" if listed else ""] = value
    return "".join(
        f"# TYPE {name} gauge\n" + "".join(f"{name}{labels} {float(value):.15g}\n" for labels, value in series.items())
        for name, series in families.items()
    )


def write(name: str, gauges: Iterable[Gauge]) -> None:
    text = as_text(gauges)
    if not FOLDER.is_dir():
        FOLDER.mkdir(0o750, exist_ok=True)
        shutil.chown(FOLDER, group="slurm")
    partial = FOLDER / f".{name}"
    partial.write_text(text, "utf-8")
    partial.chmod(0o644)
    os.replace(partial, FOLDER / f"{name}.prom")
