"""sample-gpus run|check SETTINGS: write this node's GPU metrics, and tell the controller what its jobs use.

Written by labslurm. It only reads, and no job waits for it. `check` prints what is wrong and exits 1, or else exits 0.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

from . import check_gpus, gpu_metrics, job_cgroups, sample_link, textfile
from .gpu_readings import Card, Driver, Reading, offered_cards
from .xids import XidLog

INTERVAL_SECONDS = 10
DRIVER_WAIT_SECONDS = 3
# For how long the controller's last word on who holds a card is believed.
TRUST_SECONDS = 60
CHECK_SECONDS = 15


class Sampler:
    def __init__(self, settings: dict[str, Any]) -> None:
        self._settings = settings
        self._driver, self._xids, self._reading = Driver(), XidLog(), Reading()
        self._jobs: list[dict[str, Any]] = []
        self._heard_at = 0.0
        self._trouble: str | None = None

    def sample(self) -> None:
        accepted = self._accepted()
        fresh = self._driver.read(accepted, DRIVER_WAIT_SECONDS) if accepted else Reading()
        self._reading = fresh or self._reading
        self._report(figures_by_index(self._by_index(fresh.cards), accepted) if fresh else {})
        # A job holds its cards also while the driver does not list them.
        cards = self._by_index((*offered_cards(accepted), *self._reading.cards))
        holders = [(cards[it].uuid, job["id"], job["user"]) for job in self._jobs for it in job["gpus"] if it in cards]
        xids = self._xids.read() if accepted else {}
        textfile.write(gpu_metrics.NAME, gpu_metrics.gauges(time.time(), self._reading, holders, xids))

    def _accepted(self) -> list[dict[str, Any]]:
        try:
            return list(json.loads(Path(self._settings["accepted_gpus"]).read_bytes()))
        except (OSError, ValueError):
            return []

    def _by_index(self, cards: tuple[Card, ...]) -> dict[int, Card]:
        """Slurm's index stands for a device file, and the driver says which card is behind that now."""
        by_minor = {card.minor: card for card in cards}
        return {index: by_minor[minor] for index, minor in enumerate(self._settings["minors"]) if minor in by_minor}

    def _report(self, figures: dict[int, list[Any]]) -> None:
        jobs = job_cgroups.read_jobs()
        age = time.monotonic() - self._driver.asked_at if figures else 0
        try:
            self._jobs = _ask(self._settings, {"age": age, "cards": figures, "jobs": jobs})["jobs"]
            self._heard_at, trouble = time.monotonic(), None
        except OSError as error:
            trouble = _no_answer(self._settings, error)
            if time.monotonic() - self._heard_at > TRUST_SECONDS:
                self._jobs = []
        if trouble != self._trouble:
            print(trouble or "the collector answers again", flush=True)
            self._trouble = trouble


def figures_by_index(cards: dict[int, Card], accepted: list[dict[str, Any]]) -> dict[int, list[Any]]:
    """Where an index stands for a MIG instance, its own figures and never its card's."""
    split = {it["index"]: check_gpus.instance_ids(it) for entry in accepted for it in entry.get("instances", ())}
    figures: dict[int, list[Any]] = {}
    for index, card in cards.items():
        if index not in split:
            figures[index] = [card.uuid, card.model, card.percent, card.used_mib, card.total_mib]
        elif it := next((it for it in card.instances if it.ids == split[index]), None):
            figures[index] = [f"MIG-{card.uuid}/{it.ids[0]}/{it.ids[1]}", card.model, None, it.used_mib, it.total_mib]
    return figures


def _ask(settings: dict[str, Any], sample: dict[str, Any] | None) -> Any:
    address = settings["collector"], settings["port"]
    return sample_link.ask(address, settings["key"], {"node": settings["node"], "sample": sample})


def _no_answer(settings: dict[str, Any], error: OSError) -> str:
    return (
        f"no answer from the collector at {settings['collector']}, port {settings['port']}: {error.strerror or error}"
    )


def find_problem(settings: dict[str, Any]) -> str | None:
    try:
        if time.time() - gpu_metrics.FILE.stat().st_mtime > 6 * INTERVAL_SECONDS:
            return "the sampler has stopped writing its metrics"
    except OSError:
        return "the sampler has written no metrics"
    try:
        trouble: str | None = _ask(settings, None)["trouble"]
    except OSError as error:
        return _no_answer(settings, error)
    return trouble


def check(settings: dict[str, Any]) -> int:
    """Either end may have just started."""
    deadline = time.monotonic() + CHECK_SECONDS
    while (problem := find_problem(settings)) and time.monotonic() < deadline:
        time.sleep(0.5)
    print(problem or "the sampler and the collector are at work")
    return 1 if problem else 0


def main() -> int:
    settings = json.loads(Path(sys.argv[2]).read_bytes())
    if sys.argv[1] == "check":
        return check(settings)
    sampler = Sampler(settings)
    while True:
        began = time.monotonic()
        sampler.sample()
        time.sleep(max(0, began + INTERVAL_SECONDS - time.monotonic()))
