"""Logging in with the cluster's password."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from jupyterhub.auth import Authenticator
from jupyterhub.handlers import LoginHandler

from labslurm.web import access
from labslurm.web.cache import Cache

_RECHECK_SECONDS = 30


class ClusterAuthenticator(Authenticator):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(allow_all=True, auth_refresh_age=1, **arguments)
        # PAM pauses after a wrong password, which must not hold up the pages' threads.
        self._logins = ThreadPoolExecutor(8)
        self._admitted: Cache[bool] = Cache(_RECHECK_SECONDS, patience=30)

    def normalize_username(self, username: str) -> str:
        """Ada and ada may be two people."""
        return username

    async def authenticate(self, handler: Any, data: dict[str, str]) -> str | None:
        # The hub's API for tokens takes a password too, past nginx's limit on guesses.
        if not isinstance(handler, LoginHandler):
            return None

        def check() -> str | None:
            account = access.account_of(data.get("username", ""))
            password, address = data.get("password", ""), handler.request.remote_ip
            return account.pw_name if account and access.admits(account.pw_name, address, password) else None

        name = await asyncio.get_running_loop().run_in_executor(self._logins, check)
        if name:  # The account may just have been unlocked.
            await self._admitted.renew((name, handler.request.remote_ip), lambda: True)
        return name

    async def refresh_user(self, user: Any, handler: Any = None) -> bool:
        return await self.still_admits(user.name, handler.request.remote_ip)

    async def still_admits(self, name: str, address: str) -> bool:
        return bool((await self._admitted.get((name, address), lambda: access.admits(name, address))).value)
