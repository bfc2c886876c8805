"""Usage: GPU-hours held and used, and waiting times."""

from labslurm.web.pages.base import Page


class UsagePage(Page):
    async def get(self) -> None:
        cluster, usage, only_own = await self.cluster(), None, False
        if cluster and cluster.has_accounting:
            only_own = not cluster.private.isdisjoint(("jobs", "usage"))
            usage = self.value_of(await self.sources.usage(self.name, only_own))
        await self.show("usage.html", cluster=cluster, usage=usage, only_own=only_own)
