"""The commands for a user's SSH keys."""

from dataclasses import replace
from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.cli.user_manager import AdminFlag, Name, changing_users
from labslurm.facts.text import printable
from labslurm.hostlist import fold


def user_add_key(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Name,
    key: Annotated[str, typer.Argument(metavar="KEY", help="A .pub file, or the key itself.")],
) -> None:
    """Give a user another SSH key.

    Example: labslurm user add-key alice alice.pub
    """
    from labslurm.features.directory import roster

    keys = tuple(dict.fromkeys(roster.read_keys(key)))
    with changing_users(cluster, "user add-key", admin) as manager:
        manager.add_keys(name, keys)
    results.print(f"{name} has the key.")


def user_list_keys(cluster: ClusterFlags, name: Name, as_json: JsonOption = False) -> None:
    """List the SSH keys that open a user's account: the directory's, and those in their authorized_keys.

    Example: labslurm user list-keys alice
    """
    from labslurm.cli import json_models
    from labslurm.features.directory.ssh_keys import list_keys
    from labslurm.features.directory.users import hosts_in_reach, reading

    with cluster.run("user-list-keys") as ctx, reading(ctx, only_controller=False) as (record, backend):
        hosts = hosts_in_reach(ctx, record)
        if away := record.hosts.keys() - set(hosts):
            ctx.report.warn(f"{fold(away)} cannot be reached, and may have more")
        keys = list_keys(ctx.pool, hosts, backend, name)
    if as_json:
        json_models.Keys.print({"keys": [replace(key, hosts=sorted(key.hosts)) for key in keys]})
        return
    for key in keys:
        places = ["the directory"] * key.in_directory + [f"authorized_keys on {fold(key.hosts)}"] * bool(key.hosts)
        results.print(printable(f"{key.fingerprint} {key.comment or key.kind} (in {', and '.join(places)})"))
    if not keys:
        results.print(f"{name} has no key.")


def user_remove_key(
    cluster: ClusterFlags,
    admin: AdminFlag,
    name: Name,
    key: Annotated[str, typer.Argument(metavar="KEY", help="Its fingerprint or comment, a .pub file, or the key.")],
) -> None:
    """Revoke an SSH key: in the directory, and in the user's authorized_keys on every host. Open sessions stay.

    Example: labslurm user remove-key alice alice@old-laptop
    """
    from labslurm.features.directory.ssh_keys import remove_keys

    with changing_users(cluster, "user remove-key", admin) as manager:
        removed = remove_keys(manager, name, key)
    results.print(f"{', '.join(key.fingerprint for key in removed)} no longer logs in as {name}.")
