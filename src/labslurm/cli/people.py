"""`labslurm user` and `labslurm group`."""

import getpass
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from labslurm.cli.align import user_align
from labslurm.cli.connecting import ClusterFlags, with_flags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import messages, print_json, results
from labslurm.errors import InputError
from labslurm.facts.text import printable

if TYPE_CHECKING:
    from labslurm.parts.directory.people import People
    from labslurm.parts.directory.roster import NewUser

Name = Annotated[str, typer.Argument(metavar="NAME")]
GroupName = Annotated[str, typer.Argument(metavar="GROUP")]
Names = Annotated[list[str], typer.Argument(metavar="USER")]


def _ask_password(prompt: str, twice: bool = False) -> str:
    """At the terminal, or else the next line of stdin."""
    try:
        if not sys.stdin.isatty():
            return sys.stdin.buffer.readline().decode().removesuffix("\n").removesuffix("\r")
        password = getpass.getpass(prompt)
        if twice and password and getpass.getpass("Again: ") != password:
            raise InputError("the two passwords differ", "Run this again.")
    except (UnicodeError, EOFError):
        raise InputError("the password is cut off, or is not UTF-8", "Run this again.") from None
    return password


@dataclass
class AdminFlag:
    admin: Annotated[str | None, typer.Option(metavar="NAME", help="On AD: the administrator to act as.")] = None

    def ask(self) -> tuple[str, str]:
        name = self.admin
        if name is None and sys.stdin.isatty():
            messages.print("AD administrator: ", end="")
            name = sys.stdin.readline().strip()
        password = _ask_password(f"Password of {name}: ") if name else ""
        if not name or not password:
            raise InputError(
                "changing AD takes an administrator's name and password",
                "Pass --admin NAME, and the password at the prompt or as the first line of stdin.",
            )
        return name, password


@contextmanager
def _changing(cluster: ClusterFlags, command: str, admin: AdminFlag | None) -> Iterator["People"]:
    from labslurm.parts.directory.people import changing

    with cluster.run(command.replace(" ", "-")) as run, changing(run, command, admin.ask if admin else None) as people:
        if admin and admin.admin and people.book.source.kind == "managed":
            # The administrator's password, first on stdin, would be taken for the user's.
            raise InputError("--admin is for AD, but the cluster has the managed directory", "Leave it out.")
        yield people


def user_add(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    full_name: Annotated[str, typer.Option(help="The person's name.")] = "",
    ssh_key: Annotated[list[str] | None, typer.Option(metavar="FILE", help="A .pub file, or the key itself.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="A group to join. Repeat it for more.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Add everyone in this file, or nobody.")] = None,
    passwords_to: Annotated[
        Path | None, typer.Option(help="Make up the passwords that are not given, and write them to this new file.")
    ] = None,
) -> None:
    """Add a user, or a whole class from a CSV file.

    Example: labslurm user add alice --full-name 'Alice Ng' --ssh-key alice.pub
    Example: labslurm user add --csv class.csv --passwords-to passwords.csv
    """
    from labslurm.parts.directory import roster

    if (name is None) == (csv is None) or (csv and (full_name or ssh_key)):
        raise InputError("give either a name or --csv", "--full-name and --ssh-key go only with a name.")
    keys = tuple(dict.fromkeys(key for given in ssh_key or () for key in roster.read_keys(given)))
    users = roster.read_csv(csv, _warn) if csv else [roster.NewUser(name or "", full_name, keys=keys)]
    users = [replace(user, groups=tuple(dict.fromkeys([*user.groups, *(group or ())]))) for user in users]
    roster.refuse(list(roster.faults_of(users)))
    with _changing(cluster, "user add", admin) as people:
        if name and not passwords_to:
            prompt = f"Password for {name}{' (empty for the key only)' if keys else ''}: "
            users = [replace(users[0], password=_ask_password(prompt, twice=True))]
        with _made_up_passwords(users, passwords_to) as users:
            shut_out = [user for user in users if not user.password and not user.keys]
            advice = "has neither a password nor an SSH key; give one, or pass --passwords-to FILE"
            roster.refuse([f"{user.origin}{user.name} {advice}" for user in shut_out])
            people.add_users(users)
        people.welcome([user.name for user in users])
        people.check_passwords_count([user.name for user in users if not user.keys])
    results.print(f"Added {', '.join(user.name for user in users)}.")


def _warn(text: str) -> None:
    messages.print(f"Warning: {text}", style="yellow")


@contextmanager
def _made_up_passwords(users: list["NewUser"], path: Path | None) -> Iterator[list["NewUser"]]:
    """The file is written first, so that no account gets a password that nobody knows."""
    from labslurm.parts.directory.books import random_password

    if path is None:
        yield users
        return
    made_up = {user.name: random_password() for user in users if not user.password}
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w", encoding="utf-8") as file:
            file.writelines(["username,password\n", *(f"{name},{password}\n" for name, password in made_up.items())])
    except OSError as error:
        raise InputError(f"{path}: cannot be created: {error.strerror}", "Name a new file.") from None
    try:
        yield [replace(user, password=made_up.get(user.name, user.password)) for user in users]
    except BaseException:
        path.unlink()
        raise


def user_import(
    cluster: ClusterFlags, names: Annotated[list[str] | None, typer.Argument(metavar="USER")] = None
) -> None:
    """Bring the hosts' local accounts into the managed directory, with their uids, passwords and SSH keys.

    Example: labslurm user import alice bob
    """
    from labslurm.parts.directory.importing import import_users

    with _changing(cluster, "user import", None) as people:
        added = import_users(people, names or ())
    results.print(f"Imported {', '.join(added)}." if added else "No changes: there is nobody left to import.")


def user_remove(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Name,
    from_domain: Annotated[
        bool, typer.Option("--from-domain", help="On AD: delete the account from the whole domain.")
    ] = False,
) -> None:
    """Remove a user who has no jobs and is logged out. Their home folder stays, and nobody gets their uid.

    Example: labslurm user remove alice
    """
    from labslurm.hostlist import fold
    from labslurm.parts.directory.removal import remove_user

    with _changing(cluster, "user remove", admin) as people:
        removed = remove_user(people, name, from_domain)
    results.print(f"Removed {removed.name}." + (f" Their files keep the uid {removed.uid}." if removed.uid else ""))
    for home, hosts in removed.homes.items():
        results.print(f"Their home folder stays: {printable(home)} on {fold(hosts)}.")
    if removed.local_accounts:
        results.print(f"Their local account on {fold(removed.local_accounts)} is closed, and stays to hold the uid.")


def user_add_key(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Name,
    key: Annotated[str, typer.Argument(metavar="KEY", help="A .pub file, or the key itself.")],
) -> None:
    """Give a user another SSH key.

    Example: labslurm user add-key alice alice.pub
    """
    from labslurm.parts.directory import roster

    keys = tuple(dict.fromkeys(roster.read_keys(key)))
    with _changing(cluster, "user add-key", admin) as people:
        people.add_keys(name, keys)
    results.print(f"{name} has the key.")


def user_passwd(cluster: ClusterFlags, admin: AdminFlag, name: Name) -> None:
    """Set a user's password, from the prompt or stdin.

    Example: labslurm user passwd alice
    """
    with _changing(cluster, "user passwd", admin) as people:
        people.book.user(name)
        if not (password := _ask_password(f"New password for {name}: ", twice=True)):
            raise InputError("no password was given", "Type it at the prompt, or give it as a line of stdin.")
        people.set_password(name, password)
    results.print(f"Set the password of {name}.")


def user_lock(cluster: ClusterFlags, admin: AdminFlag, name: Name) -> None:
    """Refuse a user's logins, by password and by key. Their files, jobs and open sessions stay.

    Example: labslurm user lock alice
    """
    with _changing(cluster, "user lock", admin) as people:
        people.set_locked(name, True)
    results.print(f"Locked {name}.")


def user_unlock(cluster: ClusterFlags, admin: AdminFlag, name: Name) -> None:
    """Let a user log in again, who was locked, or locked out after wrong passwords.

    Example: labslurm user unlock alice
    """
    with _changing(cluster, "user unlock", admin) as people:
        people.set_locked(name, False)
    results.print(f"Unlocked {name}.")


def user_list(cluster: ClusterFlags, as_json: JsonOption = False) -> None:
    """List the directory's users.

    Example: labslurm user list
    """
    from labslurm.parts.directory.people import listing

    with cluster.run("user-list") as run:
        users, _ = listing(run)
    if as_json:
        print_json({"users": [asdict(user) for user in users]})
    else:
        rows = ((it.name, it.uid, it.full_name, ", ".join(it.groups), "locked" if it.locked else "") for it in users)
        _print_table(("User", "Uid", "Name", "Groups", ""), rows)


def group_add(cluster: ClusterFlags, admin: AdminFlag, group: GroupName) -> None:
    """Add a group.

    Example: labslurm group add vision
    """
    with _changing(cluster, "group add", admin) as people:
        people.add_group(group)
    results.print(f"Added the group {group}.")


def group_add_member(cluster: ClusterFlags, admin: AdminFlag, group: GroupName, names: Names) -> None:
    """Put users in a group.

    Example: labslurm group add-member vision alice bob
    """
    with _changing(cluster, "group add-member", admin) as people:
        people.set_members(group, names, True)
    results.print(f"Now in {group}: {', '.join(names)}.")


def group_remove_member(cluster: ClusterFlags, admin: AdminFlag, group: GroupName, names: Names) -> None:
    """Take users out of a group.

    Example: labslurm group remove-member vision bob
    """
    with _changing(cluster, "group remove-member", admin) as people:
        people.set_members(group, names, False)
    results.print(f"Taken out of {group}: {', '.join(names)}.")


def group_list(cluster: ClusterFlags, as_json: JsonOption = False) -> None:
    """List the directory's groups and their members.

    Example: labslurm group list
    """
    from labslurm.parts.directory.people import listing

    with cluster.run("group-list") as run:
        _, groups = listing(run)
    if as_json:
        print_json({"groups": [asdict(group) for group in groups]})
    else:
        _print_table(("Group", "Gid", "Members"), ((it.name, it.gid, ", ".join(it.members)) for it in groups))


def _print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=None, pad_edge=False)
    for title in titles:
        table.add_column(title, overflow="fold")
    for row in rows:
        cells = ("-" if cell is None else printable(str(cell)) for cell in row)
        table.add_row(*map(Text, cells))
    results.print(table, soft_wrap=False)


def register(app: typer.Typer) -> None:
    commands = {
        "user": (
            *(user_add, user_import, user_remove, user_list, user_add_key, user_passwd, user_lock, user_unlock),
            user_align,
        ),
        "group": (group_add, group_add_member, group_remove_member, group_list),
    }
    for noun, functions in commands.items():
        verbs = typer.Typer(
            help=f"Manage the directory's {noun}s.\n\nExample: labslurm {noun} list", no_args_is_help=True
        )
        for function in functions:
            verbs.command(function.__name__.removeprefix(f"{noun}_").replace("_", "-"))(with_flags(function))
        app.add_typer(verbs, name=noun, rich_help_panel="People")
