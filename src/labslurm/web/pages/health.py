"""Health, for administrators: the alerts, and each node's history."""

from tornado import web

from labslurm.web.pages.base import Page
from labslurm.web.plots import Chart
from labslurm.web.prometheus import quoted

_SPANS = {"hour": 3600, "day": 86400, "week": 7 * 86400, "month": 30 * 86400, "year": 365 * 86400}
_FREE_MEMORY = "node_memory_MemAvailable_bytes{SELECTOR} / node_memory_MemTotal_bytes"
_FREE_DISK = 'node_filesystem_avail_bytes{fstype!="tmpfs",SELECTOR} / node_filesystem_size_bytes'
_CHARTS = (
    Chart("Alerts firing", "", 'count by (host) (ALERTS{alertstate="firing",SELECTOR})'),
    Chart("GPU load", "%", "100 * labslurm_gpu_utilization_ratio{SELECTOR}", 100),
    Chart("GPU temperature", "°C", "labslurm_gpu_temperature_celsius{SELECTOR}", 100),
    Chart("GPU power", "W", "labslurm_gpu_power_watts{SELECTOR}"),
    Chart("Load average", "", "node_load1{SELECTOR}"),
    Chart("Memory in use", "%", f"100 - 100 * {_FREE_MEMORY}", 100),
    Chart("Disks in use", "%", f"100 - 100 * {_FREE_DISK}", 100),
)


class _AdminPage(Page):
    async def prepare(self) -> None:
        await super().prepare()
        if self.current_user and not self.is_admin:
            raise web.HTTPError(403, "This page is for the cluster's administrators.")


class HealthPage(_AdminPage):
    async def get(self) -> None:
        cluster = self.value_of(await self.sources.cluster())
        alerts = self.value_of(await self.sources.alerts()) if self.is_monitored else None
        await self.show("health.html", nodes=list(cluster.snapshot.nodes.values()) if cluster else [], alerts=alerts)


class NodePage(_AdminPage):
    async def get(self, name: str) -> None:
        cluster, span = self.value_of(await self.sources.cluster()), self.get_query_argument("span", "day")
        if span not in _SPANS:
            raise web.HTTPError(400, f"The span is one of {', '.join(_SPANS)}.")
        alerts = plots = None
        if self.is_monitored:
            alerts = [it for it in (await self.sources.alerts()).value or () if it.host == name]
            plots = self.value_of(await self.sources.plots(_CHARTS, f"host={quoted(name)}", -_SPANS[span]))
        if name not in self.sources.settings.node_addresses and not (plots or self.troubles):
            raise web.HTTPError(404, "The cluster has no such host.")
        node = cluster.snapshot.nodes.get(name) if cluster else None
        await self.show("node.html", host=name, node=node, alerts=alerts, plots=plots, span=span, spans=_SPANS)
