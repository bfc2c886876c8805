"""A node's cards as gauges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from .gpu_readings import Card, Reading
from .textfile import FOLDER, Gauge

NAME = "gpus"
FILE = FOLDER / f"{NAME}.prom"
# The name after gpu_, the figure of a Card, and its factor.
_FIGURES = (
    ("utilization_ratio", "percent", 0.01),
    ("memory_used_bytes", "used_mib", 2**20),
    ("memory_total_bytes", "total_mib", 2**20),
    ("power_watts", "watts", 1),
    ("temperature_celsius", "celsius", 1),
    ("slowdown_temperature_celsius", "slowdown_celsius", 1),
)


def gauges(
    now: float, reading: Reading, holders: Iterable[tuple[str, str, str]], xids: Mapping[tuple[str, int], float]
) -> Iterator[Gauge]:
    """`holders` are a card's UUID, a job and its user."""
    yield Gauge("sampler_timestamp_seconds", now)
    for card in reading.cards:
        for name, figure, factor in _FIGURES:
            if (value := getattr(card, figure)) is not None:
                yield Gauge(f"gpu_{name}", value * factor, _labels(card))
        for instance in card.instances:
            labels = {**_labels(card), "mig": "/".join(map(str, instance.ids))}
            for name, value in (("used", instance.used_mib), ("total", instance.total_mib)):
                if value is not None:
                    yield Gauge(f"gpu_instance_memory_{name}_bytes", value * 2**20, labels)
    # A job may hold several instances of one card.
    for uuid, job, user in dict.fromkeys(holders):
        yield Gauge("gpu_job", 1, {"uuid": uuid, "job_id": job, "user": user})
    for card, fault, detail in reading.faults:
        yield Gauge("gpu_fault", 1, {**_labels(card), "fault": fault, "detail": detail})
    if reading.driver_fault:
        yield Gauge("gpu_driver_fault", 1, dict(zip(("fault", "detail"), reading.driver_fault)))
    for (pci, xid), time in xids.items():
        yield Gauge("gpu_xid_timestamp_seconds", time, {"pci": pci, "xid": xid})


def _labels(card: Card) -> dict[str, object]:
    return {"uuid": card.uuid, "pci": card.pci, "minor": "" if card.minor is None else card.minor, "model": card.model}
