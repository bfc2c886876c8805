"""My jobs, and one job."""

import asyncio
import time

from tornado import web

from labslurm.onhost import job_summary
from labslurm.onhost.lab.errors import LabError
from labslurm.onhost.lab.why import why
from labslurm.web.commands import run_as
from labslurm.web.pages.base import Page
from labslurm.web.plots import Chart
from labslurm.web.prometheus import quoted

_HELD = "and on(host, uuid) labslurm_gpu_job{SELECTOR}"
_CHARTS = (
    Chart("GPU load", "%", f"100 * labslurm_gpu_utilization_ratio {_HELD}", 100),
    Chart("GPU memory", "GB", f"labslurm_gpu_memory_used_bytes / 2^30 {_HELD}"),
    Chart("Power", "W", f"labslurm_gpu_power_watts {_HELD}"),
    Chart("Temperature", "°C", f"labslurm_gpu_temperature_celsius {_HELD}", 100),
)


class JobsPage(Page):
    async def get(self) -> None:
        cluster = await self.cluster()
        if cluster is None:
            await self.show("jobs.html", cluster=None)
            return
        runs = cluster.runs
        if cluster.has_accounting:
            accounted = await self.sources.accounted(self.name, f"--user={self.name}", "--starttime=now-14days")
            runs = [*(self.value_of(accounted) or ()), *runs]
        snapshot = cluster.snapshot
        current = [job for job in (*snapshot.holding, *snapshot.waiting) if job.user == self.name]
        ended = {run.number: run for run in runs if run.user == self.name and run.end}
        for job in current:
            ended.pop(job.number, None)
        newest = sorted(ended.values(), key=lambda run: -(run.end or 0))
        await self.show("jobs.html", cluster=cluster, current=current, ended=newest)


class JobPage(Page):
    async def get(self, wanted: str, refusal: str = "") -> None:
        cluster = await self.cluster()
        if cluster is None:
            await self.show("job.html", wanted=wanted, job=None, run=None)
            return
        job, runs = cluster.snapshot.find(wanted), cluster.runs
        if not job and cluster.has_accounting and not any(wanted in (it.id, it.number) for it in runs):
            runs = self.value_of(await self.sources.accounted(self.name, f"--jobs={wanted}")) or []
            runs = [it for it in runs if it.user == self.name or "jobs" not in cluster.private]
        run = None if job and job.is_waiting else next((it for it in runs if wanted in (it.id, it.number)), None)
        if not job and not run and not self.troubles:
            raise web.HTTPError(404, "Slurm shows you no such job.")
        plots, advice = None, []
        if run and run.start:
            advice = job_summary.advice(run.summary, run.state, int(run.seconds(time.time())), run.limit_seconds)
            if self.is_monitored:
                selector = f"job_id={quoted(run.number)},user={quoted(run.user)}"
                plots = self.value_of(await self.sources.plots(_CHARTS, selector, run.start, run.end))
        reason = why(cluster.snapshot, job) if job and job.is_waiting else None
        await self.show(
            "job.html", wanted=wanted, job=job, run=run, why=reason, plots=plots, advice=advice, refusal=refusal
        )

    async def post(self, wanted: str) -> None:
        """Cancel it. Slurm would refuse another's job too, unless the user is one of its operators."""
        cluster = await self.cluster()
        job = cluster.snapshot.find(wanted) if cluster else None
        if job and job.user != self.name:
            raise web.HTTPError(403, "That is not your job.")
        try:
            if job:
                await asyncio.to_thread(run_as, self.name, ["scancel", wanted])
        except LabError as error:
            self.set_status(409)
            await self.get(wanted, error.cause)
            return
        await self.sources.cluster(renew=True)
        self.redirect("/hub/notebook" if self.get_body_argument("notebook", "") else f"/hub/jobs/{wanted}", status=303)
