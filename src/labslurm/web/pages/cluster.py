"""Cluster: every card at a glance, and the queue."""

from collections import Counter

from labslurm.onhost.lab import site
from labslurm.web import board
from labslurm.web.pages.base import Page


class ClusterPage(Page):
    async def get(self) -> None:
        cluster = await self.cluster()
        if cluster is None:
            await self.show("cluster.html", cluster=None)
            return
        readings = None
        if self.is_monitored:
            answer = await self.sources.readings()
            self.troubles += [f"{answer.error}, so idle cards show as busy."] if answer.error else []
            readings = None if answer.error else answer.value
        panels = board.panels(cluster.snapshot, site.load(), readings or {}, self.sources.settings.idle_seconds)
        counts = Counter(tile.state for panel in panels for tile in panel.tiles)
        await self.show("cluster.html", cluster=cluster, panels=panels, counts=counts, measured=readings is not None)
