"""How long a login lasts.

All of a user's cookies hold one id of the hub's, so a new id ends them all. Ours begins with the mark of the password
that they logged in with.
"""

import secrets
import time
from collections.abc import Callable
from typing import Any

from labslurm.web.cache import Cache

# The hub's own cookie is only for /hub/. This one says whose notebook the browser may be led to.
VISITOR_COOKIE = "__Host-labslurm-visitor"
_RECHECK_SECONDS, _PAUSE_SECONDS = 20, 5


class Sessions:
    def __init__(self, mark_of: Callable[[str, str], str], pause: float = _PAUSE_SECONDS) -> None:
        """`mark_of` a name and an address is that of their password, or empty if they may not get in from there."""
        self._mark_of, self._pause = mark_of, pause
        self._verdicts: Cache[bool] = Cache(_RECHECK_SECONDS, patience=30)

    def begin(self, user: Any, mark: str) -> None:
        """Their other sessions go on, unless those began with another password."""
        if _mark_in(user.cookie_id) != mark:
            _new_id(user, mark)

    async def goes_on(self, user: Any, address: str) -> bool:
        """If not, all of the user's sessions are over, also after an unlock."""
        name, session = user.name, user.cookie_id

        def holds() -> bool:
            if self._mark_of(name, address) == _mark_in(session):
                return True
            time.sleep(self._pause)  # A restart of sssd is to log nobody out.
            return self._mark_of(name, address) == _mark_in(session)

        if (await self._verdicts.get((session, address), holds)).value:
            return True
        if user.cookie_id == session:  # They may have logged in again meanwhile.
            _new_id(user, "ended")
        return False


def _mark_in(session: str) -> str:
    return session.partition(".")[0]


def _new_id(user: Any, mark: str) -> None:
    user.cookie_id = f"{mark}.{secrets.token_hex(16)}"
    user.db.commit()
