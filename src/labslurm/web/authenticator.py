"""Logging in with the cluster's password."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jupyterhub.auth import Authenticator
from jupyterhub.handlers import LoginHandler
from tornado import web

from labslurm.web import access
from labslurm.web.sessions import VISITOR_COOKIE

_KEYS_ONLY = (
    "SSH on this host takes no password for that name, so neither does this site. If the name is right, an "
    "administrator can set web.always_take_passwords in labslurm.yml."
)


class ClusterAuthenticator(Authenticator):
    def __init__(self, **arguments: Any) -> None:
        # The pages check each session themselves: the hub would let one request vouch for all of that user's.
        super().__init__(allow_all=True, auth_refresh_age=0, **arguments)
        # PAM pauses after a wrong password, which must not hold up the pages' threads.
        self._logins = ThreadPoolExecutor(8)

    def normalize_username(self, username: str) -> str:
        """Ada and ada may be two people."""
        return username

    async def authenticate(self, handler: Any, data: dict[str, str]) -> str | None:
        # The hub's API for tokens takes a password too, past nginx's limit on guesses.
        if not isinstance(handler, LoginHandler):
            return None
        typed, password, address = data.get("username", ""), data.get("password", ""), handler.request.remote_ip
        always = handler.settings["sources"].settings.always_take_passwords

        def check() -> tuple[str, str]:
            account = access.account_of(typed)
            name = account.pw_name if account else typed
            # Before the password is tried, so that this does not tell whether it is right.
            if not always and access.takes_only_keys(name, address):
                raise web.HTTPError(403, _KEYS_ONLY)
            return name, access.admit(name, address, password, always_take_passwords=always)

        name, mark = await asyncio.get_running_loop().run_in_executor(self._logins, check)
        if not mark:
            return None
        user = handler.user_from_username(name)
        handler.settings["sessions"].begin(user, mark)
        cookie = {"expires_days": handler.cookie_max_age_days, "secure": True, "httponly": True, "samesite": "Lax"}
        handler.set_signed_cookie(VISITOR_COOKIE, user.cookie_id, **cookie)
        return name
