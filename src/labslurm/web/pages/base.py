"""What all pages share: a user who is logged in, the cluster as they may see it, and word of what is out of date."""

import hashlib
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

from jupyterhub.handlers import BaseHandler, LogoutHandler
from tornado import web
from tornado.httputil import url_concat

from labslurm.onhost.lab import words
from labslurm.web import access
from labslurm.web.cache import Answer, Cache
from labslurm.web.cluster import Cluster
from labslurm.web.sessions import VISITOR_COOKIE
from labslurm.web.sources import Sources

T = TypeVar("T")
STATIC = Path(__file__).parents[1] / "static"
_OLD_SECONDS = 90
_GROUPS: Cache[set[str]] = Cache(30)
TEMPLATE_NAMES = {
    "words": words,
    "assets": hashlib.sha256(b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))).hexdigest()[:12],
    "times": SimpleNamespace(show=lambda moment, shape: time.strftime(shape, time.localtime(moment))),
}


class Page(BaseHandler):
    @property
    def sources(self) -> Sources:
        sources: Sources = self.settings["sources"]
        return sources

    @property
    def is_monitored(self) -> bool:
        return bool(self.sources.settings.prometheus_url)

    async def prepare(self) -> None:
        await super().prepare()
        self.troubles: list[str] = []
        if self.current_user and not await self.settings["sessions"].goes_on(self.current_user, self.request.remote_ip):
            self._jupyterhub_user = None
        if not self.current_user:
            if self.request.method != "GET":
                raise web.HTTPError(403, "You are not logged in.")
            self.redirect(url_concat(self.get_login_url(), {"next": self.request.uri}))
            return
        self.name: str = self.current_user.name
        self.groups = (await _GROUPS.get(self.name, lambda: access.groups_of(self.name))).value or set()
        self.is_admin = not self.groups.isdisjoint(self.sources.settings.admin_groups)

    def value_of(self, answer: Answer[T]) -> T | None:
        """The page then says if it is old or missing."""
        now = time.time()
        if answer.error or now - answer.taken > _OLD_SECONDS:
            shown = "" if answer.value is None else f" What you see is from {words.clock(answer.taken, now)}."
            self.troubles.append(f"{answer.error or 'The cluster is slow to answer'}.{shown}")
        return answer.value

    async def cluster(self) -> Cluster | None:
        whole = self.value_of(await self.sources.cluster())
        return whole and whole.shown_to(self.name)

    async def show(self, template: str, **names: Any) -> None:
        self.set_header("Cache-Control", "no-store")
        shared = {
            "now": time.time(),
            "troubles": self.troubles,
            "is_admin": self.is_admin,
            "monitored": self.is_monitored,
        }
        self.finish(await self.render_template(template, **shared, **names))


class Logout(LogoutHandler):
    async def handle_logout(self) -> None:
        self.clear_cookie(VISITOR_COOKIE, secure=True)
