"""Where monitoring's services are on a host. Written by labslurm."""

from __future__ import annotations

import base64
import json
from pathlib import Path
from typing import Any

FOLDER = "/etc/labslurm-monitoring"
HOST, CONTROLLER = f"{FOLDER}/host.json", f"{FOLDER}/controller.json"
METRICS = "/var/lib/private/labslurm-prometheus"
# Below 1024, so that no user can stand in for a service that is stopped, and below the ports that NFS clients take.
PROMETHEUS_PORT, EXPORTER_PORT, ALERTMANAGER_PORT, NOTIFIER_PORT = 290, 291, 293, 294
EXPORTER, HOST_METRICS = "labslurm-node-exporter", "labslurm-host-metrics"
PROMETHEUS, ALERTMANAGER, NOTIFIER = "labslurm-prometheus", "labslurm-alertmanager", "labslurm-notifier"
# Prometheus has a user of its own for the lab's Grafana.
USER, READER = "labslurm", "reader"


def load(path: str) -> Any:
    return json.loads(Path(path).read_bytes())


def authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
