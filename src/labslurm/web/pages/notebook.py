"""Notebook: start one, wait for it, open it."""

import asyncio
import pwd
from collections import defaultdict

from labslurm.onhost.lab import site
from labslurm.onhost.lab.errors import LabError, SlurmError
from labslurm.onhost.lab.why import why
from labslurm.web import notebook_job
from labslurm.web.commands import run_as
from labslurm.web.pages.base import Page

# A second click waits for the first, and then finds its job.
_SUBMITTING: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)


class NotebookPage(Page):
    async def get(self, refusal: str = "") -> None:
        cluster, spawner = await self.cluster(), self.current_user.spawner
        if cluster is None:
            await self.show("notebook.html", cluster=None, ready=spawner.ready, refusal=refusal)
            return
        snapshot = cluster.snapshot
        jobs = notebook_job.notebooks_of(snapshot, self.name)
        job = min(jobs, key=lambda it: it.number != spawner.job, default=None)
        earlier = [run for run in cluster.runs if (run.user, run.name) == (self.name, notebook_job.NAME)]
        await self.show(
            "notebook.html",
            cluster=cluster,
            job=job,
            ready=bool(job and spawner.ready and spawner.job == job.number),
            why=why(snapshot, job) if job and job.state != "RUNNING" else None,
            last=max(earlier, key=lambda run: int(run.number), default=None),
            offers=notebook_job.offers(snapshot, site.load(), self.groups),
            rules=notebook_job,
            refusal=refusal,
        )

    async def post(self) -> None:
        try:
            async with _SUBMITTING[self.name]:
                await self._submit()
        except LabError as error:
            self.set_status(400)
            await self.get(error.cause)
            return
        self.redirect("/hub/notebook", status=303)

    async def _submit(self) -> None:
        answer = await self.sources.cluster()
        if answer.error or answer.value is None:
            raise SlurmError(answer.error)
        snapshot = answer.value.shown_to(self.name).snapshot
        if not notebook_job.notebooks_of(snapshot, self.name):
            fields = (self.get_body_argument(name, "") for name in ("gpu", "count", "hours"))
            chosen = notebook_job.options(snapshot, site.load(), self.groups, *fields)
            await asyncio.to_thread(self._sbatch, chosen)
            await self.sources.cluster(renew=True)

    def _sbatch(self, chosen: list[str]) -> None:
        command = notebook_job.command(chosen, pwd.getpwnam(self.name).pw_dir)
        run_as(self.name, command, notebook_job.script(self.sources.settings))
