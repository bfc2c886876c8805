"""How the hub takes over a notebook's job once that has started.

The job waits in the queue like any other, of which the hub knows nothing, so a restart of the hub costs it no place.
"""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jupyterhub.spawner import Spawner

from labslurm.web import notebook_tls
from labslurm.web.sources import Sources


@dataclass(frozen=True)
class Arrival:
    """A job that Slurm and munge have vouched for, and that waits for its settings."""

    job: str
    address: str
    port: int
    reply: "asyncio.Future[dict[str, Any]]" = field(default_factory=asyncio.Future)


class JobSpawner(Spawner):
    job = ""

    async def start(self) -> str:
        arrival = getattr(self.handler, "arrival", None)
        if not isinstance(arrival, Arrival):
            raise RuntimeError("A notebook is started from the page Notebook.")
        self.job, self.ip, self.port = arrival.job, arrival.address, arrival.port
        pem = notebook_tls.issue(Path.cwd(), arrival.job, arrival.address)
        arrival.reply.set_result({"environment": self.get_env(), "pem": pem})
        return f"https://{arrival.address}:{arrival.port}"

    async def poll(self) -> int | None:
        """While Slurm does not answer, a notebook is taken to run."""
        sources: Sources = self.user.settings["sources"]
        answer = await sources.cluster()
        if self.job and (answer.error or answer.value is None):
            return None
        return None if answer.value and any(it.number == self.job for it in answer.value.snapshot.holding) else 0

    async def stop(self, now: bool = False) -> None:
        """The hub also calls this for a notebook that is slow to answer. Only its owner or Slurm ends the job."""

    def get_state(self) -> dict[str, Any]:
        return {**super().get_state(), "job": self.job}

    def load_state(self, state: dict[str, Any]) -> None:
        super().load_state(state)
        self.job = state.get("job", "")

    def clear_state(self) -> None:
        super().clear_state()
        self.job = ""
