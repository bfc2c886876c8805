"""Keeping the users of Slurm's database in the accounts of their teams.

No association is deleted, as its waiting jobs would never start. One that its user has left takes no new jobs.
"""

from __future__ import annotations

import grp
import os
import pwd
import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from . import slurm
from .settings import EVERYONE, Team, qos_of

# In the order in which they are made, so that a user always has a default account that takes jobs.
_COMMANDS = {
    "add": "add user name={names} account={account}",
    "add stopped": "add user name={names} account={account} MaxSubmitJobs=0",
    "open": "modify user where name={names} account={account} set GrpSubmitJobs=-1",
    "default": "modify user where name={names} set DefaultAccount={account}",
    "close": "modify user where name={names} account={account} set GrpSubmitJobs=0",
}
_NAMES_AT_ONCE = 100


class User(NamedTuple):
    default: str
    accounts: Mapping[str, bool]  # whether each takes new jobs
    is_stopped: bool = False  # by the administrator, which a new team must not undo


NEWCOMER = User("", {})


def read_users(*where: str) -> dict[str, User]:
    associations: dict[str, list[list[str]]] = {}
    for name, *rest in slurm.show("associations", "user,account,grpsubmit,maxsubmit", *where):
        associations.setdefault(name, []).append(rest)
    return {
        name: User(
            default,
            {account: closed != "0" for account, closed, _ in associations.get(name, ())},
            any(account == default and most == "0" for account, _, most in associations.get(name, ())),
        )
        for name, default in slurm.show("users", "user,defaultaccount", *where)
    }


def read_team_accounts() -> set[str]:
    """Those of former teams too."""
    names = [name for [name] in slurm.show("qos", "name")]
    # With MariaDB gone, slurmdbd can still answer, and list nothing.
    if not names:
        raise slurm.SlurmError("the accounting database does not answer")
    return {name[len(qos_of("")) :] for name in names if name.startswith(qos_of(""))}


def find_groups(teams: Mapping[str, Team]) -> dict[str, grp.struct_group]:
    groups = {}
    for name in {team.group for team in teams.values() if team.group}:
        try:
            groups[name] = grp.getgrnam(name)
        except KeyError:
            continue
    return groups


def teams_of(
    name: str, user: User, teams: Mapping[str, Team], groups: Mapping[str, grp.struct_group]
) -> list[str] | None:
    """While a directory is down its people and groups are unknown, which must not take anyone out of a team."""
    try:
        gids = os.getgrouplist(name, pwd.getpwnam(name).pw_gid) if teams else []
    except KeyError:
        return None

    def is_in(account: str, team: Team) -> bool:
        if name in map(str.lower, team.members):
            return True
        if team.group and team.group in groups:
            return groups[team.group].gr_gid in gids or name in groups[team.group].gr_mem
        return team.group is not None and user.accounts.get(account, False)

    return [account for account, team in teams.items() if is_in(account, team)]


def steps(user: User, wanted: list[str], team_accounts: Collection[str]) -> Iterator[tuple[str, str]]:
    """What takes a user into exactly these teams: keys of _COMMANDS, each with an account."""
    managed = [account for account in user.accounts if account in team_accounts]
    if not wanted:
        if not managed:
            return
        # An account that the administrator has given them stands in for everyone's.
        others = [account for account in user.accounts if account not in managed]
        wanted = [EVERYONE] if EVERYONE in others or not others else []
        defaults = wanted + others
    else:
        managed += [EVERYONE] if EVERYONE in user.accounts else []
        defaults = wanted
    for account in wanted:
        if account not in user.accounts:
            yield "add stopped" if user.is_stopped else "add", account
        elif not user.accounts[account]:
            yield "open", account
    if user.default not in defaults:
        yield "default", defaults[0]
    yield from (("close", account) for account in managed if account not in wanted and user.accounts[account])


def pending_commands(teams: Mapping[str, Team], only: str | None = None) -> list[list[str]]:
    """Arguments for sacctmgr."""
    team_accounts = read_team_accounts()
    if missing := [name for name in teams if name not in team_accounts]:
        raise slurm.SlurmError(f"the accounting database lacks the team {missing[0]}")
    users, groups = read_users(*([f"users={only}"] if only else [])), find_groups(teams)
    listed = [name for team in teams.values() for name in team.members]
    listed += [name for group in groups.values() for name in group.gr_mem]
    people: dict[tuple[str, str], list[str]] = {}
    # The database keeps names in lower case, and reads commas, quotes and spaces in them as syntax.
    for name in sorted(set(map(str.lower, [only] if only else [*users, *listed])) - {"root"}):
        user = users.get(name, NEWCOMER)
        if re.fullmatch(r"\w[\w.@$+-]*", name) and (wanted := teams_of(name, user, teams, groups)) is not None:
            for step in steps(user, wanted, team_accounts):
                people.setdefault(step, []).append(name)
    return [
        template.format(names=",".join(names[start : start + _NAMES_AT_ONCE]), account=account).split()
        for action, template in _COMMANDS.items()
        for (step, account), names in people.items()
        if step == action
        for start in range(0, len(names), _NAMES_AT_ONCE)
    ]


def sync(teams: Mapping[str, Team], only: str | None = None) -> bool:
    """Return whether anything changed."""
    commands, errors = pending_commands(teams, only), []
    for command in commands:
        print(*command, flush=True)
        try:
            slurm.run("sacctmgr", "--immediate", *command)
        except slurm.SlurmError as error:
            errors.append(error)
    # sacctmgr also fails where there is nothing left to do, as when a user's first job has done it meanwhile.
    if errors and pending_commands(teams, only):
        raise errors[0]
    return bool(commands)
