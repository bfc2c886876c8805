"""What is to be done on one host."""

from dataclasses import dataclass, replace

from labslurm.facts.accounts import Accounts, Kind, User


@dataclass(frozen=True)
class Move:
    kind: Kind
    name: str
    old: int
    new: int


@dataclass(frozen=True)
class NewAccount:
    name: str
    uid: int
    group: str  # It is made too, if the host lacks it.
    user: User


@dataclass(frozen=True)
class Work:
    moves: tuple[Move, ...] = ()
    new_accounts: tuple[NewAccount, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.moves or self.new_accounts)

    def numbers(self, kind: Kind) -> dict[int, int]:
        return {move.old: move.new for move in self.moves if move.kind == kind}

    def names(self, kind: Kind) -> dict[str, int]:
        """The number that each name ends up with."""
        made = {it.name: it.uid for it in self.new_accounts}
        made = made if kind == "uid" else {it.group: it.user.gid for it in self.new_accounts}
        return made | {move.name: move.new for move in self.moves if move.kind == kind}

    def primary_gids(self, before: Accounts) -> dict[str, int]:
        gids = self.numbers("gid")
        return {name: gids[user.gid] for name, user in before.users.items() if user.gid in gids}


def after(accounts: Accounts, work: Work, primary_gids: dict[str, int] | None = None) -> Accounts:
    """With the `primary_gids` of an interrupted run, it does not matter how much of the work has been done."""
    primary = work.primary_gids(accounts) if primary_gids is None else primary_gids
    users = {name: replace(user, gid=primary.get(name, user.gid)) for name, user in accounts.users.items()}
    members = dict(accounts.members)
    for new in work.new_accounts:
        users[new.name] = new.user
        members[new.group] = members.get(new.group, frozenset()) | {new.name}
    return Accounts(accounts.uids | work.names("uid"), accounts.gids | work.names("gid"), users, members)
