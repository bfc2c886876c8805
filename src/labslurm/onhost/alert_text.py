"""One message for a group of alerts, from what Alertmanager posts. Written by labslurm."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MOST_LISTED = 50


@dataclass(frozen=True)
class Alert:
    name: str
    host: str
    summary: str
    remedy: str
    status: str  # firing or resolved


@dataclass(frozen=True)
class Message:
    cluster: str
    headline: str
    alerts: Sequence[Alert]

    @property
    def status(self) -> str:
        return "firing" if any(alert.status == "firing" for alert in self.alerts) else "resolved"

    @property
    def subject(self) -> str:
        return f"[{self.cluster}] {self.headline}"

    @property
    def body(self) -> str:
        firing = [alert for alert in self.alerts if alert.status == "firing"]
        resolved = [alert for alert in self.alerts if alert.status != "firing"]
        parts = [_listed([f"{it.host}: {it.summary}\nNext: {it.remedy}" for it in firing], "\n\n")]
        parts.append(_listed([f"Resolved: {it.host}: {it.summary}" for it in resolved], "\n"))
        return "\n\n".join(filter(None, parts)) + "\n"


def _listed(texts: Sequence[str], between: str) -> str:
    more = [f"And {len(texts) - MOST_LISTED} more."] if len(texts) > MOST_LISTED else []
    return between.join([*texts[:MOST_LISTED], *more])


def parse_alerts(entries: Iterable[Mapping[str, Any]]) -> list[Alert]:
    """Prometheus and Alertmanager both list them so."""
    alerts = (
        Alert(
            entry["labels"]["alertname"],
            entry["labels"].get("host", ""),
            entry["annotations"].get("summary", ""),
            entry["annotations"].get("remedy", ""),
            entry.get("status") or entry["state"],
        )
        for entry in entries
    )
    return sorted(alerts, key=lambda it: (it.name, re.sub(r"\d+", lambda n: n[0].zfill(9), it.host), it.summary))


def message_for(cluster: str, posted: Mapping[str, Any]) -> Message:
    alerts = parse_alerts(posted["alerts"])
    firing = [alert for alert in alerts if alert.status == "firing"]
    main = firing or alerts
    hosts = list(dict.fromkeys(alert.host for alert in main))
    where = ", ".join(hosts) if len(hosts) <= 3 else f"{len(hosts)} hosts"
    what = main[0].summary if len(main) == 1 else posted["commonAnnotations"].get("title", main[0].name)
    if len(firing) == len(alerts):
        return Message(cluster, f"{where}: {what}", alerts)
    return Message(cluster, f"{'Partly resolved, but' if firing else 'Resolved:'} {where}: {what}", alerts)
