"""Teams: who is in which, whose a node is, and where each person's jobs go."""

from __future__ import annotations

import os
import pwd
from collections.abc import Mapping, Sequence
from typing import NamedTuple

PATH = "/etc/labslurm-teams.json"
SPARE = "spare"


class Team(NamedTuple):
    name: str
    members: Sequence[str] = ()
    group: str | None = None
    nodes: Sequence[str] = ()
    partitions: Sequence[str] = ()  # where a job goes that names none
    gpu_types: Sequence[str] = ()  # none where it may use all
    max_gpus: int | None = None


class Person(NamedTuple):
    user: str = ""
    teams: tuple[Team, ...] = ()  # jobs count for the first

    @property
    def account(self) -> str:
        return self.teams[0].name if self.teams else ""

    @property
    def gpu_types(self) -> Sequence[str]:
        return self.teams[0].gpu_types if self.teams else ()

    def is_in(self, team: str) -> bool:
        return any(it.name == team for it in self.teams)


class Ownership(NamedTuple):
    teams: Mapping[str, Team] = {}
    partitions: Sequence[str] = ()  # of those who are in no team
    grace_seconds: int = 0
    ignore_limits: bool = False  # whether borrowed cards count for no limit

    def owner_of(self, node: str) -> str:
        return next((team.name for team in self.teams.values() if node in team.nodes), "")

    def is_spare(self, partition: str) -> bool:
        """Without teams, a partition of that name is like any other."""
        return partition == SPARE and any(team.nodes for team in self.teams.values())

    def partitions_of(self, account: str) -> Sequence[str]:
        return self.teams[account].partitions if account in self.teams else self.partitions

    def gpu_types_of(self, account: str) -> Sequence[str]:
        return self.teams[account].gpu_types if account in self.teams else ()

    def person(self, user: str) -> Person:
        teams = self.teams.values()
        return Person(user, tuple(it for it in teams if user in it.members or (it.group and _is_in(user, it.group))))


def _is_in(user: str, group: str) -> bool:
    import grp

    try:
        return grp.getgrnam(group).gr_gid in os.getgrouplist(user, pwd.getpwnam(user).pw_gid)
    except KeyError:
        return False


def load(path: str = PATH) -> Ownership:
    """A cluster without teams has no such file."""
    try:
        with open(path, "rb") as file:
            return parse(file.read())
    except OSError:
        return Ownership()


def parse(content: bytes) -> Ownership:
    import json  # Only here, since `lab why` starts sooner without it.

    try:
        stored = json.loads(content)
    except ValueError:
        return Ownership()
    stored["teams"] = {
        name: Team(name, **{key: told[key] for key in Team._fields[1:] if key in told})
        for name, told in stored.get("teams", {}).items()
    }
    return Ownership(**{key: stored[key] for key in Ownership._fields if key in stored})
