"""Where the pages get what they show, each source at its own pace."""

import time
from collections.abc import Sequence
from functools import partial

from labslurm.onhost.alert_text import Alert
from labslurm.onhost.lab import slurm
from labslurm.web import cluster, plots, readings, runs, usage
from labslurm.web.cache import Answer, Cache
from labslurm.web.commands import run_as
from labslurm.web.prometheus import Prometheus
from labslurm.web.settings import Settings

SLURM_SECONDS = 5


class Sources:
    """slurmctld is asked once for everybody. Accounting is asked as the user, so that its own PrivateData holds."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._prometheus = Prometheus(settings.prometheus_url, settings.prometheus_password)
        self._cluster: Cache[cluster.Cluster] = Cache(SLURM_SECONDS)
        self._runs: Cache[list[runs.Run]] = Cache(30)
        self._usage: Cache[usage.Usage] = Cache(60)
        self._readings: Cache[readings.Readings] = Cache(10)
        self._alerts: Cache[list[Alert]] = Cache(10)
        self._plots: Cache[list[plots.Plot]] = Cache(15)

    async def cluster(self, renew: bool = False) -> Answer[cluster.Cluster]:
        return await (self._cluster.renew if renew else self._cluster.get)(None, partial(cluster.read, slurm.run))

    async def accounted(self, user: str, *options: str) -> Answer[list[runs.Run]]:
        return await self._runs.get((user, options), partial(runs.accounted, partial(run_as, user), *options))

    async def usage(self, user: str, only_own: bool) -> Answer[usage.Usage]:
        def read() -> usage.Usage:
            now = time.time()
            since = time.strftime("--starttime=%Y-%m-%d", time.localtime(usage.week_starts(now)[0]))
            whose = f"--user={user}" if only_own else "--allusers"
            return usage.tally(runs.accounted(partial(run_as, user), since, whose, "--duplicates"), now)

        return await self._usage.get((user, only_own), read)

    async def readings(self) -> Answer[readings.Readings]:
        return await self._readings.get(None, partial(readings.read, self._prometheus, self.settings.idle_seconds))

    async def alerts(self) -> Answer[list[Alert]]:
        return await self._alerts.get(None, self._prometheus.alerts)

    async def plots(
        self, charts: Sequence[plots.Chart], selector: str, start: float, end: float | None = None
    ) -> Answer[list[plots.Plot]]:
        """Without an end, up to now. A start below 0 is that many seconds ago."""

        def read() -> list[plots.Plot]:
            now = time.time()
            return plots.fetch(self._prometheus, charts, selector, now + start if start < 0 else start, end or now)

        return await self._plots.get((tuple(charts), selector, start, end), read)
