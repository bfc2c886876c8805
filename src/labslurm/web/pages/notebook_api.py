"""What nginx and a notebook's job ask of the hub."""

import asyncio
import json
import pwd
import re
import subprocess

from jupyterhub import orm
from jupyterhub.handlers import BaseHandler
from tornado import web

from labslurm.web import notebook_job, notebook_tls
from labslurm.web.sessions import VISITOR_COOKIE
from labslurm.web.sources import Sources
from labslurm.web.spawner import Arrival


class Route(BaseHandler):
    """For each request under /user/: the visitor's own notebook, and never another's."""

    async def get(self) -> None:
        session = (self.get_signed_cookie(VISITOR_COOKIE, max_age_days=self.cookie_max_age_days) or b"").decode()
        found = self.db.query(orm.User).filter_by(cookie_id=session).first() if session else None
        user = self.users[found] if found else None
        path = self.request.headers.get("X-Requested-Path", "")
        is_there = user and path.startswith(user.url) and user.spawner.ready
        if user and is_there and await self.settings["sessions"].goes_on(user, self.request.remote_ip):
            self.set_header("X-Notebook-Url", user.spawner.server.host)
            self.set_header("X-Notebook-Name", notebook_tls.name_of(user.spawner.job))
        else:
            self.set_status(401)


class Started(BaseHandler):
    """The job calls again after any answer but 403."""

    arrival: Arrival | None = None

    def check_xsrf_cookie(self) -> None:
        """No cookie counts here: the body is a munge credential."""

    async def post(self) -> None:
        sources: Sources = self.settings["sources"]
        name, number, port = await asyncio.to_thread(decode, self.request.body)
        first, last = sources.settings.notebook_ports
        user = self.find_user(name)
        if user is None or not first <= port <= last:
            raise web.HTTPError(403)
        cluster = (await sources.cluster()).value
        jobs = notebook_job.notebooks_of(cluster.snapshot, name) if cluster else []
        job = next((it for it in jobs if it.number == number and it.state == "RUNNING"), None)
        address = sources.settings.node_addresses.get(job.nodes[0]) if job else None
        # The hub would wait for minutes for an earlier job that ended while JupyterLab was loading.
        if address and user.spawner.pending == "spawn" and await user.spawner.poll() is not None:
            user.spawner._spawn_future.cancel()
        if address is None or user.spawner.pending:
            raise web.HTTPError(409)
        if user.spawner.active:
            await self.stop_single_user(user)
        self.arrival = Arrival(number, address, port)
        await self.spawn_single_user(user)
        self.finish(await asyncio.wait_for(self.arrival.reply, 60))


def decode(credential: bytes) -> tuple[str, str, int]:
    """The user whom munge vouches for, with the job and the port that they claim."""
    shown = subprocess.run(["unmunge", "--numeric", "--keys=UID"], input=credential, capture_output=True, timeout=30)
    found = re.fullmatch(rb"UID: +([0-9]+)\n\n(.*)", shown.stdout, re.DOTALL) if shown.returncode == 0 else None
    if found is None:
        raise web.HTTPError(401)
    try:
        claim = json.loads(found[2])
        return pwd.getpwuid(int(found[1])).pw_name, str(claim["notebook"]), int(claim["port"])
    except (ValueError, KeyError, TypeError):
        raise web.HTTPError(403) from None
