"""Asking the cluster's Prometheus."""

import base64
import http.client
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode, urlsplit

from labslurm.onhost.alert_text import Alert, parse_alerts
from labslurm.onhost.lab.errors import LabError

_MOST_POINTS, _SCRAPE_SECONDS = 240, 20


@dataclass(frozen=True)
class Series:
    labels: Mapping[str, str]
    points: list[tuple[float, float]]  # times and values


def quoted(value: str) -> str:
    """As a string of PromQL."""
    return json.dumps(value, ensure_ascii=False)


def step_for(start: float, end: float) -> int:
    return max(_SCRAPE_SECONDS, math.ceil((end - start) / _MOST_POINTS))


class Prometheus:
    def __init__(self, url: str, password: str) -> None:
        self._server = urlsplit(url).netloc
        self._headers = {"Authorization": f"Basic {base64.b64encode(f'reader:{password}'.encode()).decode()}"}

    def now(self, query: str) -> list[Series]:
        return [_series(it["metric"], [it["value"]]) for it in self._ask("query", query=query)["result"]]

    def over(self, query: str, start: float, end: float) -> list[Series]:
        found = self._ask("query_range", query=query, start=start, end=end, step=step_for(start, end))
        return [_series(it["metric"], it["values"]) for it in found["result"]]

    def alerts(self) -> list[Alert]:
        """Those that fire and have a remedy, which the heartbeat lacks."""
        return [it for it in parse_alerts(self._ask("alerts")["alerts"]) if it.status == "firing" and it.remedy]

    def _ask(self, path: str, **arguments: object) -> Any:
        connection = http.client.HTTPConnection(self._server, timeout=10)
        try:
            connection.request("GET", f"/api/v1/{path}?{urlencode(arguments)}", headers=self._headers)
            answer = connection.getresponse()
            if answer.status != 200:
                raise LabError(f"Prometheus says {answer.status} {answer.reason}")
            return json.load(answer)["data"]
        except (OSError, http.client.HTTPException, ValueError) as error:
            raise LabError(f"Prometheus does not answer ({getattr(error, 'strerror', None) or error})") from None
        finally:
            connection.close()


def _series(labels: Mapping[str, str], points: list[tuple[float, str]]) -> Series:
    return Series(labels, [(time, float(value)) for time, value in points if math.isfinite(float(value))])
