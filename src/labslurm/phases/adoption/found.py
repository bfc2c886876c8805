"""The Slurm that a host had before labslurm came."""

import re

from pydantic import BaseModel

from labslurm.catalog.paths import Layout
from labslurm.facts.host import SLURM_CONFS
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session


class Daemon(BaseModel):
    name: str
    pid: int
    argv: tuple[str, ...]
    conf: str | None = None
    service: str | None = None

    @property
    def is_stray(self) -> bool:
        """Started by hand, or by a unit that ours does not replace."""
        return self.name != "slurmdbd" and self.service != f"{self.name}.service"


class Found(BaseModel):
    version: str | None = None  # None where the host has no Slurm
    conf: str | None = None
    files: dict[str, str] = {}
    has_spank_plugins: bool = False
    daemons: tuple[Daemon, ...] = ()
    config_dir_type: str = ""

    @property
    def series(self) -> str | None:
        found = re.search(r"\b(\d\d\.\d\d)\.\d", self.version or "")
        return found[1] if found else None

    def runs(self, name: str) -> bool:
        return any(daemon.name == name for daemon in self.daemons)


def find_slurm(session: Session) -> Found:
    request = {"confs": SLURM_CONFS, "configless_cache": "/run/slurm/conf", "config_dir": Layout().config_dir}
    return Found.model_validate(run_script(session, "find_slurm", request, 90))
