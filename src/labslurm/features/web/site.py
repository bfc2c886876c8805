"""Where the site is served, and what its roles are told."""

import hashlib
from functools import cache
from typing import Any

from labslurm.catalog.bundle import ONHOST
from labslurm.cluster.record import Record
from labslurm.onhost.monitoring_settings import PROMETHEUS_PORT

JUPYTER, HUB, PROXY = "jupyter", "web_hub", "web_proxy"
HUB_SERVICE, PROXY_SERVICE = "labslurm-hub", "labslurm-nginx"
ENVIRONMENT, ENVIRONMENTS = "/opt/labslurm-jupyter", "/opt/labslurm-jupyter.d"
CERTIFICATE, KEY = "/etc/labslurm-nginx/site.pem", "/etc/labslurm-nginx/site.key"
NOTEBOOK_CA = "/var/lib/labslurm-hub/notebook-ca.pem"
# Where notebooks call the hub. Only root can listen below 1024, so nobody stands in for it during a restart.
API_PORT = 299
_IDLE_MINUTES = 10


def host_of(record: Record) -> str:
    """It is not among `record.hosts` if `web.host` names no host."""
    if named := record.config.web.host:
        return next((name for name in record.hosts if name.lower() in (named, named.partition(".")[0])), named)
    return min((name for name, host in record.hosts.items() if host.is_login), default=record.controller)


def name_of(record: Record) -> str:
    host = record.hosts[host_of(record)]
    return (record.config.web.name or host.fqdn or host.address).lower()


def url_of(record: Record) -> str:
    port = record.config.web.port
    return f"https://{name_of(record)}{'' if port == 443 else f':{port}'}/"


def hub_settings(record: Record) -> dict[str, Any]:
    config, host = record.config, host_of(record)
    groups = (*config.web.admin_groups, *config.access.admin_groups)
    prometheus = f"http://{record.hosts[record.controller].address}:{PROMETHEUS_PORT}"
    return {
        "cluster": config.cluster,
        "api_url": f"http://{record.hosts[host].address}:{API_PORT}",
        "node_addresses": {name: record.hosts[name].address for name in record.nodes},
        # srun's ports, which every host's firewall opens to the others.
        "notebook_ports": list(record.ports(host)[-1]),
        # sssd gives AD's names in lower case.
        "admin_groups": list(dict.fromkeys(["sudo", *groups, *map(str.lower, groups)])),
        "session_days": config.web.session_days,
        "always_take_passwords": bool(config.web.always_take_passwords),
        "idle_seconds": int(60 * min(config.idle_gpus.warn_minutes or _IDLE_MINUTES, _IDLE_MINUTES)),
        "prometheus_url": prometheus if config.is_monitored else "",
    }


def proxy_settings(record: Record) -> dict[str, Any]:
    return {
        "port": record.config.web.port,
        "api_address": record.hosts[host_of(record)].address,
        "api_port": API_PORT,
        "api_clients": sorted({it for host in record.hosts.values() for it in (host.address, host.fast_address) if it}),
    }


@cache
def code_digest() -> str:
    """Of the packages that the hub runs, which are not in its role's folder."""
    files = sorted(path for folder in (ONHOST, ONHOST.with_name("web")) for path in folder.rglob("*"))
    return hashlib.sha256(b"".join(it.read_bytes() for it in files if it.is_file() and it.suffix != ".pyc")).hexdigest()
