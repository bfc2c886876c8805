"""The teams of labslurm.yml, as every user of a host can read them."""

from __future__ import annotations

import json
from typing import NamedTuple

PATH = "/etc/labslurm-teams.json"
EVERYONE = "users"  # The account of those in no team.
EVERYONES_QOS = "normal"
SPARE = "spare"


class Team(NamedTuple):
    members: list[str]
    group: str | None
    nodes: list[str]
    partitions: list[str]  # where a member's job goes that names none
    gpu_types: list[str]  # empty where any will do
    max_gpus: int | None
    max_gpus_per_user: int | None


class Settings(NamedTuple):
    partitions: list[str]  # where the job of someone in no team goes; the default partition is the last
    grace_seconds: int
    ignore_limits: bool
    teams: dict[str, Team]

    def text(self) -> str:
        teams = {name: team._asdict() for name, team in self.teams.items()}
        return json.dumps({**self._asdict(), "teams": teams}, indent=2) + "\n"


def qos_of(team: str) -> str:
    return f"team-{team}"


def load(path: str = PATH) -> Settings | None:
    """None without teams."""
    try:
        with open(path, encoding="utf-8") as file:
            stored = json.load(file)
        teams = {name: Team(*(team[key] for key in Team._fields)) for name, team in stored["teams"].items()}
        return Settings(stored["partitions"], stored["grace_seconds"], stored["ignore_limits"], teams)
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None
