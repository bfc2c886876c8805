"""What labslurm asks of monitoring's services, on their host so that no password leaves it. Written by labslurm.

The first argument is a key of QUESTIONS. The answer is JSON, or else one line on stderr and exit code 1.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from http.client import HTTPConnection, HTTPException
from typing import Any

from . import monitoring_settings as ours
from .alert_text import parse_alerts
from .textfile import FOLDER

SECONDS = 10
STALE_SECONDS = 300
HEARTBEAT = "Heartbeat"


class Silent(Exception):
    pass


def ask(address: str, port: int, path: str, login: str = "", body: object = None, seconds: int = SECONDS) -> str:
    """Raises ValueError with the server's words if it refuses."""
    link = HTTPConnection(address, port, timeout=seconds)
    try:
        data = None if body is None else json.dumps(body).encode()
        link.request("POST" if data else "GET", path, data, {"Authorization": login})
        answer = link.getresponse()
        text = answer.read().decode(errors="replace")
    except (OSError, HTTPException) as error:
        raise Silent(f"{address}:{port} does not answer: {getattr(error, 'strerror', None) or error}") from None
    finally:
        link.close()
    if answer.status != 200:
        raise ValueError(text.strip()[:400])
    return text


def prometheus(path: str) -> Any:
    """It answers 503 while it reads its log after a start."""
    address, password = ours.load(ours.HOST)["address"], ours.load(ours.CONTROLLER)["reader_password"]
    deadline = time.monotonic() + 30
    while True:
        try:
            login = ours.authorization(ours.READER, password)
            return json.loads(ask(address, ours.PROMETHEUS_PORT, f"/api/v1/{path}", login))["data"]
        except ValueError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def _local(port: int, path: str, body: object = None, seconds: int = SECONDS) -> str:
    login = ours.authorization(ours.USER, ours.load(ours.CONTROLLER)["password"])
    return ask("127.0.0.1", port, path, login, body, seconds)


def _is_silent(address: str, port: int) -> bool:
    try:
        ask(address, port, "/")
    except (Silent, ValueError) as error:
        return isinstance(error, Silent)
    return False


def broken() -> list[str]:
    """This host's services that are stopped, or that run and do nothing."""
    host = ours.load(ours.HOST)
    places = {ours.EXPORTER: (host["address"], ours.EXPORTER_PORT)}
    if host["is_controller"]:
        places[ours.PROMETHEUS] = host["address"], ours.PROMETHEUS_PORT
        places[ours.ALERTMANAGER] = "127.0.0.1", ours.ALERTMANAGER_PORT
        places[ours.NOTIFIER] = "127.0.0.1", ours.NOTIFIER_PORT
    found = [name for name, place in places.items() if _is_silent(*place)]
    is_stopped = subprocess.call(["systemctl", "--quiet", "is-active", ours.HOST_METRICS]) != 0
    is_stale = any(time.time() - it.stat().st_mtime > STALE_SECONDS for it in FOLDER.glob("host-*.prom"))
    return found + ([ours.HOST_METRICS] if is_stopped or is_stale else [])


def unscraped() -> dict[str, str]:
    """Why a host's metrics cannot be read from here. Prometheus itself would take an interval to tell."""
    login = ours.authorization(ours.USER, ours.load(ours.CONTROLLER)["exporter_password"])

    def why(group: Any) -> str:
        try:
            text = ask(group["targets"][0].rpartition(":")[0], ours.EXPORTER_PORT, "/metrics", login)
        except (Silent, ValueError) as error:
            return str(error)
        return "" if "\nlabslurm_daemon_up" in text else f"{ours.HOST_METRICS} has written nothing"

    groups = [it for it in ours.load(f"{ours.FOLDER}/targets.json") if it["labels"]["host"] in sys.argv[2:]]
    with ThreadPoolExecutor(32) as pool:
        return {it["labels"]["host"]: cause for it, cause in zip(groups, pool.map(why, groups)) if cause}


def rule_errors() -> list[str]:
    _local(ours.ALERTMANAGER_PORT, "/-/ready")
    _local(ours.NOTIFIER_PORT, "/")
    rules = [rule for group in prometheus("rules")["groups"] for rule in group["rules"]]
    return (
        [f"{it['name']}: {it['lastError']}" for it in rules if it["health"] == "err"] if rules else ["it has no rule"]
    )


def firing() -> list[dict[str, str]]:
    alerts = parse_alerts(prometheus("alerts")["alerts"])
    return [asdict(alert) for alert in alerts if alert.status == "firing" and alert.name != HEARTBEAT]


def undelivered() -> Any:
    return json.loads(_local(ours.NOTIFIER_PORT, "/"))


def announce(posted: object) -> None:
    """News that no rule gives, for each channel if there are any. One that is down is tried for an hour."""
    channels = ours.load(ours.CONTROLLER)["channels"] if os.path.exists(ours.CONTROLLER) else []
    left = [channel for channel in channels if channel != "heartbeat"]
    for attempt in range(60):
        for channel in tuple(left):
            try:
                _local(ours.NOTIFIER_PORT, f"/{channel}", posted, 120)
                left.remove(channel)
            except (Silent, ValueError) as error:
                print(f"{channel}: {error}", flush=True)
        time.sleep(min(1 + 5 * attempt, 60) if left else 0)


def test() -> list[dict[str, Any]]:
    alert = {
        "status": "firing",
        "labels": {"alertname": "Test", "host": sys.argv[2]},
        "annotations": {"summary": "this is a test from `labslurm alerts --test`", "remedy": "Nothing is to be done."},
    }

    def send(channel: str) -> dict[str, Any]:
        try:
            answer = _local(ours.NOTIFIER_PORT, f"/{channel}", {"alerts": [alert]}, 120)
        except ValueError as error:
            return {"channel": channel, "delivered": False, "answer": str(error)}
        return {"channel": channel, "delivered": True, "answer": answer}

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(send, ours.load(ours.CONTROLLER)["channels"]))


QUESTIONS: dict[str, Callable[[], object]] = {
    question.__name__: question for question in (broken, unscraped, rule_errors, firing, undelivered, test)
}

if __name__ == "__main__":
    try:
        print(json.dumps(QUESTIONS[sys.argv[1]]()))
    except (Silent, OSError, ValueError) as failure:
        sys.exit(str(failure))
