"""`labslurm group`."""

from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.cli.user_manager import (
    AdminFlag,
    FromDomain,
    GroupName,
    Names,
    add_noun,
    changing_users,
    print_imported,
    print_table,
)


def group_add(cluster: ClusterFlags, admin: AdminFlag, group: GroupName) -> None:
    """Add a group.

    Example: labslurm group add vision
    """
    with changing_users(cluster, "group add", admin) as manager:
        manager.add_group(group)
    results.print(f"Added the group {group}.")


def group_add_member(cluster: ClusterFlags, admin: AdminFlag, group: GroupName, names: Names) -> None:
    """Put users in a group.

    Example: labslurm group add-member vision alice bob
    """
    with changing_users(cluster, "group add-member", admin) as manager:
        manager.set_members(group, names, True)
    results.print(f"Now in {group}: {', '.join(names)}.")


def group_remove_member(cluster: ClusterFlags, admin: AdminFlag, group: GroupName, names: Names) -> None:
    """Take users out of a group.

    Example: labslurm group remove-member vision bob
    """
    with changing_users(cluster, "group remove-member", admin) as manager:
        manager.set_members(group, names, False)
    results.print(f"Taken out of {group}: {', '.join(names)}.")


def group_list(cluster: ClusterFlags, as_json: JsonOption = False) -> None:
    """List the directory's groups and their members.

    Example: labslurm group list
    """
    from labslurm.cli import json_models
    from labslurm.features.directory.users import reading

    with cluster.run("group-list") as ctx, reading(ctx) as (_, backend):
        _users, groups = backend.listing()
    if as_json:
        json_models.Groups.print({"groups": groups})
    else:
        print_table(("Group", "Gid", "Members"), ((it.name, it.gid, ", ".join(it.members)) for it in groups))


def group_import(
    cluster: ClusterFlags, names: Annotated[list[str] | None, typer.Argument(metavar="GROUP")] = None
) -> None:
    """Bring the hosts' local groups into the managed directory, with their gids and members.

    Example: labslurm group import vision
    """
    from labslurm.features.directory.importing import import_groups

    with changing_users(cluster, "group import", None) as manager:
        imported = import_groups(manager, names or ())
    print_imported(imported)


def group_remove(cluster: ClusterFlags, admin: AdminFlag, group: GroupName, from_domain: FromDomain = False) -> None:
    """Remove a group that has no members. Its files stay, and nobody gets its gid.

    Example: labslurm group remove class-2025
    """
    from labslurm.features.directory.removal import remove_group

    with changing_users(cluster, "group remove", admin) as manager:
        remove_group(manager, group, from_domain)
    results.print(f"Removed the group {group}.")


def register(app: typer.Typer) -> None:
    add_noun(app, "group", (group_add, group_import, group_remove, group_add_member, group_remove_member, group_list))
