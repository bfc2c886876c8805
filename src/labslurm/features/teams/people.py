"""Whether the people and groups that teams name exist."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.config.teams import Team
from labslurm.errors import InputError
from labslurm.transport.session import Session


@dataclass(frozen=True)
class People:
    """In lower case, as a directory may answer in another spelling."""

    users: frozenset[str]
    groups: Mapping[str, tuple[str, ...]]

    def members_of(self, team: Team) -> list[str]:
        """Without those whose primary group it is."""
        listed = [name for name in team.members if name.lower() in self.users]
        return list(dict.fromkeys([*listed, *self.groups.get((team.group or "").lower(), ())]))


def find_people(controller: Session, teams: Iterable[Team]) -> People:
    def rows(database: str, names: set[str]) -> list[list[str]]:
        said = controller.run("getent", database, *sorted(names), timeout=120).stdout if names else ""
        return [line.split(":") for line in said.splitlines() if line.count(":") >= 3]

    teams = list(teams)
    users = rows("passwd", {name for team in teams for name in team.members})
    groups = rows("group", {team.group for team in teams if team.group})
    return People(
        frozenset(row[0].lower() for row in users),
        {row[0].lower(): tuple(name for name in row[3].split(",") if name not in ("", "root")) for row in groups},
    )


def _unknown(config: Config, people: People) -> Iterator[tuple[str, str, str]]:
    for name, team in config.teams.items():
        yield from ((name, "members", user) for user in team.members if user.lower() not in people.users)
        if team.group and team.group.lower() not in people.groups:
            yield name, "group", team.group


def _cause(team: str, key: str, name: str) -> str:
    return f"teams.{team}.{key} in labslurm.yml names {name}, which is no {'group' if key == 'group' else 'user'} there"


def refuse_strangers(previous: Record, config: Config, people: People, controller: str) -> None:
    """One who has left since, or whose directory comes with this very run, must not stand in the way of a change."""
    if config.directory and not (previous.installed and previous.config.directory):
        return
    accepted = set(_unknown(previous.config, people))
    if new := [_cause(*it) for it in _unknown(config, people) if it not in accepted]:
        remedy = "Correct the name, or add that account first."
        raise InputError(f"{controller}: {new[0]} (nothing was changed)", remedy, new[1:10])


def check_people(config: Config, people: People, controller: str) -> Iterator[Finding]:
    if causes := [_cause(*it) for it in _unknown(config, people)]:
        remedy = "Add that account, or take the name out of labslurm.yml and run `labslurm install`."
        yield Finding("team-member-unknown", (controller,), causes[0], remedy, tuple(causes[1:10]), "warning")
