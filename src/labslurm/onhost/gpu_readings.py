"""Asking the driver about its cards, without ever waiting long for it."""

from __future__ import annotations

import os
import re
import subprocess
import time
from dataclasses import dataclass
from functools import partial
from typing import IO, Any
from xml.etree import ElementTree

from . import check_gpus

_POWER = [
    f"{section}/{kind}"
    for section in ("gpu_power_readings", "power_readings")
    for kind in ("average_power_draw", "power_draw", "instant_power_draw")
]


@dataclass(frozen=True)
class Instance:
    """A MIG instance, of which the driver does not say how busy it is."""

    ids: tuple[int, int]  # of its GPU instance and its compute instance
    used_mib: float | None
    total_mib: float | None


@dataclass(frozen=True)
class Card:
    """A figure that the driver did not give is None."""

    uuid: str
    pci: str
    minor: int | None
    model: str
    percent: float | None = None
    used_mib: float | None = None
    total_mib: float | None = None
    watts: float | None = None
    celsius: float | None = None
    slowdown_celsius: float | None = None
    instances: tuple[Instance, ...] = ()


@dataclass(frozen=True)
class Reading:
    cards: tuple[Card, ...] = ()
    faults: tuple[tuple[Card, str, str], ...] = ()  # "lost" or "unfit", and the detail
    driver_fault: tuple[str, str] | None = None  # "mismatch", "hung" or "failed", and the detail


def offered_cards(accepted: list[dict[str, Any]]) -> list[Card]:
    return [Card(it["uuid"], it["pci_address"], it["minor"], it["name"]) for it in accepted if not it["excluded"]]


def interpret(accepted: list[dict[str, Any]], code: int, output: str) -> Reading:
    """Only a card that jobs can get has a fault."""
    offered = offered_cards(accepted)
    try:
        gpus = check_gpus.parse(_without_clock_tables(output))
    except ElementTree.ParseError:
        return _failure(offered, code, check_gpus.without_control_bytes(output))
    seen = [(_card(gpu), check_gpus.ailment(gpu)) for gpu in gpus if not _is_lost(gpu)]
    faults = []
    for card in offered:
        # One that requires a reset may have forgotten its UUID.
        found = [ailment for it, ailment in seen if it.uuid == card.uuid or it.pci == card.pci]
        if not found:
            faults.append((card, "lost", "the driver no longer lists it"))
        elif found[0]:
            faults.append((card, "unfit", found[0]))
    return Reading(tuple(card for card, _ in seen if card.uuid.startswith("GPU-")), tuple(faults))


def _without_clock_tables(output: str) -> str:
    """They are most of the text."""
    first, *others = output.split("\n\t\t<supported_clocks>\n")
    return "\n".join([first, *(part.split("</supported_clocks>", 1)[-1] for part in others)])


def _failure(offered: list[Card], code: int, output: str) -> Reading:
    named = " ".join(re.findall(r"device handle for GPU.*", output)).lower()
    if lost := [card for card in offered if card.pci in named]:
        return Reading(faults=tuple((card, "lost", "the driver has lost it") for card in lost))
    kind = "mismatch" if "version mismatch" in output else "failed"
    return Reading(driver_fault=(kind, check_gpus.driver_failure([], code, output)))


def _is_lost(gpu: ElementTree.Element) -> bool:
    needed = (gpu.findtext("product_name", ""), gpu.findtext("fb_memory_usage/total", ""))
    return "GPU is lost" in "".join(gpu.itertext()) or any("Unknown Error" in text for text in needed)


def _figure(element: ElementTree.Element, *paths: str) -> float | None:
    found = (re.fullmatch(r"\s*(-?[0-9]{1,9}(?:\.[0-9]+)?)(?: \S+)?\s*", element.findtext(it, "")) for it in paths)
    return next((float(it[1]) for it in found if it), None)


def _instance(device: ElementTree.Element) -> Instance:
    ids = check_gpus.instance_ids(check_gpus.instance_of(device))
    return Instance(ids, _figure(device, "fb_memory_usage/used"), _figure(device, "fb_memory_usage/total"))


def _card(gpu: ElementTree.Element) -> Card:
    figure = partial(_figure, gpu)
    minor, percent, celsius = figure("minor_number"), figure("utilization/gpu_util"), figure("temperature/gpu_temp")
    slowdown = figure("temperature/gpu_temp_slow_threshold")
    # From Ada and Hopper on, the driver gives the margin that is left, and the margin at which the card slows down.
    margin, least = figure("temperature/gpu_temp_tlimit"), figure("temperature/gpu_temp_slow_tlimit_threshold")
    if slowdown is None and celsius is not None and margin is not None and least is not None:
        slowdown = celsius + margin - least
    return Card(
        gpu.findtext("uuid", "").strip(),
        re.sub(r"^0+(?=[0-9a-f]{4}:)", "", gpu.get("id", "").lower()),
        None if minor is None else int(minor),
        gpu.findtext("product_name", "").strip(),
        percent if percent is not None and 0 <= percent <= 100 else None,
        figure("fb_memory_usage/used"),
        figure("fb_memory_usage/total"),
        figure(*_POWER),
        celsius,
        slowdown,
        tuple(map(_instance, gpu.findall("mig_devices/mig_device"))),
    )


class Driver:
    """At most one nvidia-smi is alive, since one that is stuck in the kernel cannot be killed."""

    def __init__(self) -> None:
        self.asked_at = 0.0  # by time.monotonic()
        self._running: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._hung = False

    def read(self, accepted: list[dict[str, Any]], seconds: float) -> Reading | None:
        """None where the answer takes longer. The next call goes on waiting for it."""
        if self._hung and self._running and self._running[0].poll() is not None:
            self._finish()
        try:
            process, _ = self._running or self._start()
            code = process.wait(seconds)
        except OSError as error:
            return _failure([], 127, str(error.strerror))
        except subprocess.TimeoutExpired:
            if time.monotonic() - self.asked_at < check_gpus.DRIVER_SECONDS:
                return None
            process.kill()
            self._hung = True
            return Reading(driver_fault=("hung", f"nvidia-smi gave no answer in {check_gpus.DRIVER_SECONDS} s"))
        was_killed, output = self._hung, self._finish()
        return None if was_killed else interpret(accepted, code, output)

    def _start(self) -> tuple[subprocess.Popen[bytes], IO[bytes]]:
        # Not a pipe, which would have to be emptied meanwhile, nor a file on a disk that may be full.
        output = open(os.memfd_create("nvidia-smi"), "w+b")  # noqa: SIM115
        try:
            self._running = subprocess.Popen(["nvidia-smi", "-q", "-x"], stdout=output), output
        except OSError:
            output.close()
            raise
        self.asked_at = time.monotonic()
        return self._running

    def _finish(self) -> str:
        assert self._running
        with self._running[1] as output:
            self._running, self._hung = None, False
            output.seek(0)
            return output.read().decode(errors="replace")
