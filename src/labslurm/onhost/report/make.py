"""Making a month's report on the controller."""

from __future__ import annotations

import json
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from . import records
from .cluster import Cluster
from .energy import Energy, read_energy
from .model import Report, ReportError
from .month import Month
from .service import Service
from .tables import Tables
from .tally import Tally


def make(cluster: Cluster, name: str) -> Report:
    now = int(time.time())
    month = Month.named(name, now)
    if month.until <= month.start:
        today = time.strftime("%Y-%m-%d %H:%M %Z")
        raise ReportError(f"{name} has not begun here, where it is {today}", "Name an earlier month with --month.")
    tally = Tally(cluster, month)
    tally.add_ended(records.read_jobs(month))
    tally.add_unended(records.read_queue(), now)
    service = Service(records.read_events(month), month)
    energy = read_energy(month) if cluster.is_monitored else Energy()
    return Tables(cluster, month, tally, service, energy).report(records.is_private())


def answer(request: Mapping[str, Any]) -> None:
    """For `labslurm report`, which sends this package along."""
    try:
        print(json.dumps({"report": asdict(make(Cluster(**request["cluster"]), request["month"]))}))
    except ReportError as error:
        print(json.dumps({"error": error.args}))
