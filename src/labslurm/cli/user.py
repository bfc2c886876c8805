"""`labslurm user`."""

from typing import Annotated

import typer

from labslurm.cli.align import user_align
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.cli.user_add import print_handed_over, user_add
from labslurm.cli.user_keys import user_add_key, user_list_keys, user_remove_key
from labslurm.cli.user_manager import (
    AdminFlag,
    FromDomain,
    Name,
    add_noun,
    ask_password,
    changing_users,
    print_imported,
    print_table,
)
from labslurm.errors import InputError
from labslurm.facts.text import printable


def user_import(
    cluster: ClusterFlags, names: Annotated[list[str] | None, typer.Argument(metavar="USER")] = None
) -> None:
    """Bring the hosts' local accounts into the managed directory, with their uids, groups, passwords and keys.

    Example: labslurm user import alice bob
    """
    from labslurm.features.directory.importing import import_users

    with changing_users(cluster, "user import", None) as manager:
        imported = import_users(manager, names or ())
    print_imported(imported)


def user_remove(cluster: ClusterFlags, admin: AdminFlag, name: Name, from_domain: FromDomain = False) -> None:
    """Remove a user who has no jobs and is logged out. Their home folder stays, and nobody gets their uid.

    Example: labslurm user remove alice
    """
    from labslurm.features.directory.removal import remove_user
    from labslurm.hostlist import fold

    with changing_users(cluster, "user remove", admin) as manager:
        removed = remove_user(manager, name, from_domain)
    results.print(f"Removed {removed.name}." + (f" Their files keep the uid {removed.uid}." if removed.uid else ""))
    for home, hosts in removed.homes.items():
        results.print(f"Their home folder stays: {printable(home)} on {fold(hosts)}.")
    if removed.local_accounts:
        results.print(f"Their local account on {fold(removed.local_accounts)} is closed, and stays to hold the uid.")


def user_passwd(cluster: ClusterFlags, admin: AdminFlag, name: Name) -> None:
    """Set a user's password, from the prompt or stdin.

    Example: labslurm user passwd alice
    """
    with changing_users(cluster, "user passwd", admin) as manager:
        manager.backend.user(name)
        if not (password := ask_password(f"New password for {name}: ", twice=True)):
            raise InputError("no password was given", "Type it at the prompt, or give it as a line of stdin.")
        manager.set_password(name, password)
    results.print(f"Set the password of {name}.")


def user_lock(cluster: ClusterFlags, admin: AdminFlag, name: Name) -> None:
    """Refuse a user's logins, by password and by key. Their files, jobs and open sessions stay.

    Example: labslurm user lock alice
    """
    with changing_users(cluster, "user lock", admin) as manager:
        manager.set_locked(name, True)
    results.print(f"Locked {name}.")


def user_unlock(cluster: ClusterFlags, admin: AdminFlag, name: Name) -> None:
    """Let a user log in again, who was locked, or locked out after wrong passwords.

    Example: labslurm user unlock alice
    """
    with changing_users(cluster, "user unlock", admin) as manager:
        manager.set_locked(name, False)
    results.print(f"Unlocked {name}.")


def user_list(cluster: ClusterFlags, as_json: JsonOption = False) -> None:
    """List the directory's users.

    Example: labslurm user list
    """
    from labslurm.cli import json_models
    from labslurm.features.directory.users import reading

    with cluster.run("user-list") as ctx, reading(ctx) as (_, backend):
        users, _groups = backend.listing()
    if as_json:
        json_models.Users.print({"users": users})
    else:
        rows = [
            (it.name, it.uid, it.full_name, it.mail, ", ".join(it.groups), "locked" * bool(it.locked)) for it in users
        ]
        print_table(("User", "Uid", "Name", "Mail", "Groups", ""), rows)


def user_change(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Name,
    full_name: Annotated[str | None, typer.Option(help="The person's name.")] = None,
    shell: Annotated[str | None, typer.Option(metavar="PATH", help="A login shell that every host has.")] = None,
    mail: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Their mail address, or '' for none.")] = None,
) -> None:
    """Change a user's full name, shell or mail address.

    Example: labslurm user change alice --shell /bin/zsh --mail alice@lab.example
    """
    from labslurm.features.directory.details import change_user, check_details

    check_details(name, full_name, shell, mail)
    with changing_users(cluster, "user change", admin) as manager:
        change_user(manager, name, full_name, shell, mail)
    results.print(f"Changed {name}.")


def user_take_home(cluster: ClusterFlags, name: Name) -> None:
    """Hand a user their home folder on each host where it belongs to another uid.

    Example: labslurm user take-home alice
    """
    from labslurm.engine.contact import make_contact
    from labslurm.features.directory.homes import hand_over
    from labslurm.features.directory.users import hosts_in_reach
    from labslurm.hostlist import fold

    with cluster.run("user-take-home") as ctx:
        record = make_contact(ctx, lock="user take-home").installed_record()
        hosts = hosts_in_reach(ctx, record)
        if away := record.hosts.keys() - set(hosts):
            ctx.report.warn(f"{fold(away)} cannot be reached: run this again when it is back")
        folders = hand_over(ctx.pool, record, hosts, name)
    print_handed_over(name, folders)
    if not folders:
        results.print(f"No changes: the home of {name} is nobody else's.")


def register(app: typer.Typer) -> None:
    accounts = (user_add, user_import, user_change, user_remove, user_list, user_passwd, user_lock, user_unlock)
    add_noun(app, "user", (*accounts, user_list_keys, user_add_key, user_remove_key, user_take_home, user_align))
