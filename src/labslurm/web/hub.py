"""JupyterHub, set up for the cluster."""

import os
import shutil
import socket
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jupyterhub.app import JupyterHub
from jupyterhub.log import log_request
from jupyterhub.proxy import Proxy
from traitlets.config import Config

from labslurm.web import access
from labslurm.web.authenticator import ClusterAuthenticator
from labslurm.web.pages import ROUTES
from labslurm.web.pages.base import TEMPLATE_NAMES
from labslurm.web.sessions import Sessions
from labslurm.web.settings import Settings
from labslurm.web.sources import Sources
from labslurm.web.spawner import JobSpawner

SOCKET = "/run/labslurm-hub/hub.sock"
# Nothing comes from another site, and no text of a user's can run as a script.
_POLICY = "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
# Not tokens, which would outlive a lock on the account, and no sharing.
_USER_SCOPES = ["access:servers!user", "users:activity!user", "read:users:name!user", "read:users:groups!user"]


class NginxProxy(Proxy):
    """nginx asks for the way on each request, so there are no routes to keep."""

    async def add_route(self, routespec: str, target: str, data: Any) -> None:
        pass

    async def delete_route(self, routespec: str) -> None:
        pass

    async def get_all_routes(self) -> dict[str, Any]:
        return {}

    async def check_routes(self, *_: Any, **__: Any) -> None:
        pass


class ClusterHub(JupyterHub):
    def init_handlers(self) -> None:
        super().init_handlers()
        self.handlers[:0] = self.add_url_prefix(self.hub_prefix, list(ROUTES))

    async def start(self) -> None:
        await super().start()
        shutil.chown(SOCKET, group="www-data")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"READY=1", os.environ.pop("NOTIFY_SOCKET").replace("@", "\0", 1))


def _log_unless_routine(handler: Any) -> None:
    """Each open page asks every few seconds."""
    if handler.request.method != "GET" or handler.get_status() >= 402:
        log_request(handler)


def serve(settings: Settings) -> None:
    hub = {
        "hub_bind_url": f"http+unix://{quote(SOCKET, safe='')}",
        "hub_connect_url": settings.api_url,
        "hub_socket_mode": 0o660,
        "authenticator_class": ClusterAuthenticator,
        "spawner_class": JobSpawner,
        "proxy_class": NginxProxy,
        "cookie_max_age_days": settings.session_days,
        "cleanup_servers": False,
        "upgrade_db": True,
        "last_activity_interval": 0,
        "default_url": "/hub/cluster",
        "template_paths": [str(Path(__file__).with_name("templates"))],
        "jinja_environment_options": {"trim_blocks": True, "lstrip_blocks": True},
        "load_roles": [{"name": "user", "scopes": _USER_SCOPES}],
        "tornado_settings": {
            "slow_spawn_timeout": 0,
            "log_function": _log_unless_routine,
            "headers": {"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"},
        },
    }
    spawner = {"env_keep": [], "default_url": "/lab", "http_timeout": 300}
    application = ClusterHub.instance(config=Config(JupyterHub=hub, Spawner=spawner, Proxy={"should_start": False}))
    # Not through Config, which copies what it is given.
    application.template_vars = {"cluster_name": settings.cluster, **TEMPLATE_NAMES}
    application.tornado_settings["sources"] = Sources(settings)
    admit = partial(access.admit, always_take_passwords=settings.always_take_passwords)
    application.tornado_settings["sessions"] = Sessions(admit)
    ClusterHub.launch_instance([])
