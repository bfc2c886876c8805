"""`labslurm user add`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import messages, results
from labslurm.cli.user_manager import AdminFlag, ask_password, changing_users
from labslurm.errors import InputError
from labslurm.facts.text import printable

if TYPE_CHECKING:
    from labslurm.features.directory.homes import Home
    from labslurm.features.directory.roster import NewUser
    from labslurm.features.directory.users import OldHome, UserManager


def user_add(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    full_name: Annotated[str, typer.Option(help="The person's name.")] = "",
    mail: Annotated[str, typer.Option(metavar="ADDRESS", help="Their mail address.")] = "",
    ssh_key: Annotated[list[str] | None, typer.Option(metavar="FILE", help="A .pub file, or the key itself.")] = None,
    group: Annotated[list[str] | None, typer.Option(help="A group to join. Repeat it for more.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Add all who are new in this file, or nobody.")] = None,
    passwords_to: Annotated[
        Path | None, typer.Option(help="Make up the passwords that are not given, and write them to this new file.")
    ] = None,
    take_home: Annotated[
        bool, typer.Option("--take-home", help="If /home/NAME is there already, hand it over to the new user.")
    ] = False,
    new_home: Annotated[
        bool, typer.Option("--new-home", help="If /home/NAME is there already, leave it and make another.")
    ] = False,
) -> None:
    """Add a user, or a whole class from a CSV file.

    Example: labslurm user add alice --full-name 'Alice Ng' --ssh-key alice.pub
    Example: labslurm user add --csv class.csv --passwords-to passwords.csv
    """
    from labslurm.features.directory import class_list, roster

    if (name is None) == (csv is None) or (csv and (full_name or mail or ssh_key)):
        raise InputError("give either a name or --csv", "--full-name, --mail and --ssh-key go only with a name.")
    if take_home and new_home:
        raise InputError("--take-home and --new-home do not go together", "Give one of them.")
    keys = tuple(dict.fromkeys(key for given in ssh_key or () for key in roster.read_keys(given)))
    rows = roster.read_csv(csv, _warn) if csv else [roster.NewUser(name or "", full_name, keys=keys, mail=mail)]
    rows = [replace(user, groups=tuple(dict.fromkeys([*user.groups, *(group or ())]))) for user in rows]
    roster.refuse(list(roster.faults_of(rows)))
    with changing_users(cluster, "user add", admin) as manager:
        users, differences = class_list.compare(manager.backend, rows) if csv else (rows, [])
        if name and not passwords_to:
            prompt = f"Password for {name}{' (empty for the key only)' if keys else ''}: "
            users = [replace(users[0], password=ask_password(prompt, twice=True))]
        if users:
            _add(manager, users, passwords_to, "take" if take_home else "keep" if new_home else None)
    results.print(f"Added {', '.join(user.name for user in users)}." if users else "No changes: nobody is new.")
    if old := len(rows) - len(users):
        results.print(f"Left as they are: {old} whom the directory has already{', but' if differences else '.'}")
    for line in differences:
        results.print(f"    {printable(line)}")


def _add(manager: "UserManager", users: list["NewUser"], passwords_to: Path | None, old_home: "OldHome") -> None:
    from labslurm.features.directory import homes, roster

    with _made_up_passwords(users, passwords_to) as users:
        shut_out = [user for user in users if not user.password and not user.keys]
        advice = "has neither a password nor an SSH key; give one, or pass --passwords-to FILE"
        roster.refuse([f"{user.origin}{user.name} {advice}" for user in shut_out])
        manager.add_users(users, old_home)
    manager.welcome([user.name for user in users])
    earlier = (
        {folder.path for on_host in manager.ids.homes.values() for folder in on_host} if old_home == "take" else ()
    )
    for user in users:
        if f"/home/{user.name}" in earlier:
            print_handed_over(user.name, homes.hand_over(manager.ctx.pool, manager.record, manager.local, user.name))
    manager.check_passwords_count([user.name for user in users if not user.keys])


def print_handed_over(user: str, folders: Mapping[str, "Home"]) -> None:
    for host, folder in folders.items():
        results.print(f"{host}: {printable(folder.path)} was uid {folder.uid}'s, and is now {user}'s.")
    if folders:
        results.print(f"Keys in its .ssh now open this account. `labslurm user list-keys {user}` shows them.")


def _warn(text: str) -> None:
    messages.print(f"Warning: {text}", style="yellow")


@contextmanager
def _made_up_passwords(users: list["NewUser"], path: Path | None) -> Iterator[list["NewUser"]]:
    """The file is written first, so that no account gets a password that nobody knows."""
    from labslurm.features.directory.backends import random_password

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
