"""The settings of Prometheus, Alertmanager, the node exporter and our own two services."""

import json
from collections.abc import Mapping
from typing import Any

import bcrypt
import yaml

from labslurm.cluster.record import Record
from labslurm.cluster.tokens import token
from labslurm.features.monitoring.rules import NETWORK_FILE_SYSTEMS, rule_file
from labslurm.onhost import monitoring_settings as ours
from labslurm.onhost.monitoring_client import HEARTBEAT

SCRAPE_SECONDS = 20
# A host that sends more is not read at all. One with 8 cards has about 110 series, and the controller 6 for each node.
MOST_SERIES = 2000
_KEPT_MEMORY = "node_memory_(MemTotal|MemAvailable|SwapTotal|SwapFree)_bytes"
_UNWANTED = (
    "promhttp_.*|node_(scrape|exporter|time_zone|time_clocksource)_.*|node_filesystem_(free_bytes|device_error)"
    "|node_(intr|context_switches|forks)_total"
)


def _yaml(content: object) -> str:
    return "# Written by labslurm.\n" + yaml.safe_dump(content, sort_keys=False, width=200)


def _json(content: object) -> str:
    return json.dumps(content, indent=1) + "\n"


def passwords(record: Record) -> dict[str, str]:
    return {name: token(record, name) for name in ("node-exporter", "alertmanager", "prometheus-reader")}


def _logins(user: str, password: str) -> str:
    """A cheap hash will do for 128 random bits, and one with a fixed salt is the same on every run."""
    salt = f"$2b$04${'labslurm':.<22}"
    return _yaml({"basic_auth_users": {user: bcrypt.hashpw(password.encode(), salt.encode()).decode()}})


def host_secrets(record: Record) -> dict[str, str]:
    return {"exporter-web.yml": _logins(ours.USER, passwords(record)["node-exporter"])}


def targets(record: Record) -> str:
    """Prometheus follows this file by itself, so a new node restarts nothing."""
    return _json(
        [
            {"targets": [f"{host.address}:{ours.EXPORTER_PORT}"], "labels": {"host": name, "instance": name}}
            for name, host in record.hosts.items()
        ]
    )


def rules(record: Record) -> str:
    return _yaml(rule_file(record.controller, record.file_server, record.config.notify.heartbeat is not None))


def controller_secrets(record: Record, urls: Mapping[str, str]) -> dict[str, str]:
    known = passwords(record)
    settings = {
        "cluster": record.config.cluster,
        "channels": record.config.notify.channels,
        "admins": record.config.notify.admins,
        "urls": urls,
        "password": known["alertmanager"],
        "exporter_password": known["node-exporter"],
        "reader_password": known["prometheus-reader"],
    }
    return {
        "prometheus.yml": _yaml(_prometheus(record.controller, known)),
        "prometheus-web.yml": _logins(ours.READER, known["prometheus-reader"]),
        "reader-password": known["prometheus-reader"] + "\n",
        "alertmanager.yml": _yaml(_alertmanager(record.config.notify.channels, known["alertmanager"])),
        "alertmanager-web.yml": _logins(ours.USER, known["alertmanager"]),
        "controller.json": _json(settings),
    }


def _login(password: str) -> dict[str, Any]:
    return {"basic_auth": {"username": ours.USER, "password": password}}


def _prometheus(controller: str, known: Mapping[str, str]) -> dict[str, Any]:
    def relabel(action: str, regex: str, *labels: str, **more: str) -> dict[str, Any]:
        return {"source_labels": list(labels), "regex": regex, "action": action, **more}

    # Prometheus' expressions cannot say "all but", so the exceptions are marked first.
    keep = {"target_label": "__tmp_keep", "replacement": "yes"}
    relabelling = [
        relabel("replace", _KEPT_MEMORY, "__name__", **keep),
        relabel("replace", "overlay;/", "fstype", "mountpoint", **keep),
        relabel("drop", "node_memory_.*;", "__name__", "__tmp_keep"),
        relabel("drop", "overlay;", "fstype", "__tmp_keep"),
        relabel("drop", _UNWANTED, "__name__"),
        {"regex": "__tmp_keep", "action": "labeldrop"},
    ]
    scrape = {
        **_login(known["node-exporter"]),
        "file_sd_configs": [{"files": [f"{ours.FOLDER}/targets.json"], "refresh_interval": "30s"}],
        "body_size_limit": "20MB",
        "metric_relabel_configs": relabelling,
    }
    alertmanager = {"static_configs": [{"targets": [f"127.0.0.1:{ours.ALERTMANAGER_PORT}"]}]}
    return {
        "global": {"scrape_interval": f"{SCRAPE_SECONDS}s", "evaluation_interval": f"{SCRAPE_SECONDS}s"},
        "rule_files": [f"{ours.FOLDER}/rules.yml"],
        "alerting": {"alertmanagers": [{**alertmanager, **_login(known["alertmanager"])}]},
        "scrape_configs": [
            {
                **scrape,
                "job_name": name,
                "sample_limit": limit,
                "relabel_configs": [relabel(action, controller.replace(".", r"\."), "host")],
            }
            for name, action, limit in (("controller", "keep", 25 * MOST_SERIES), ("hosts", "drop", MOST_SERIES))
        ],
    }


def _alertmanager(channels: list[str], password: str) -> dict[str, Any]:
    def receiver(name: str, names: list[str]) -> dict[str, Any]:
        hooks = [
            {
                "url": f"http://127.0.0.1:{ours.NOTIFIER_PORT}/{channel}",
                "send_resolved": channel != "heartbeat",
                "http_config": _login(password),
            }
            for channel in names
        ]
        return {"name": name, "webhook_configs": hooks}

    beat = {"group_wait": "0s", "group_interval": "1m", "repeat_interval": "30s"}
    return {
        "route": {
            "receiver": "people",
            "group_by": ["alertname"],
            # Hosts that fail together are seen to within two scrapes.
            "group_wait": f"{2 * SCRAPE_SECONDS + 5}s",
            "group_interval": "1m",
            "repeat_interval": "3d",
            "routes": [{"matchers": [f'alertname="{HEARTBEAT}"'], "receiver": "heartbeat", **beat}],
        },
        "receivers": [
            receiver("people", [it for it in channels if it != "heartbeat"]),
            receiver("heartbeat", [it for it in channels if it == "heartbeat"]),
        ],
    }


def ignored_file_systems(is_controller: bool) -> str:
    """A user can make a FUSE mount of any size. One host is enough to watch a NAS."""
    local = "autofs|binfmt_misc|bpf|cgroup2?|configfs|debugfs|devpts|devtmpfs|efivarfs|fuse([.].*)?|fusectl|hugetlbfs"
    local += "|iso9660|mqueue|nsfs|proc|pstore|rpc_pipefs|securityfs|squashfs|sysfs|tracefs|udf|ecryptfs"
    return f"^({local}{'' if is_controller else '|' + NETWORK_FILE_SYSTEMS})$"
