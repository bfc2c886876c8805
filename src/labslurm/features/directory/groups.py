"""`labslurm group remove`."""

import shlex

from labslurm.errors import InputError
from labslurm.features.directory.ldap import equals
from labslurm.features.directory.named_groups import uses_of
from labslurm.features.directory.source import EVERYONE, LOCKED
from labslurm.features.directory.users import UserManager


def remove_group(manager: UserManager, name: str, from_domain: bool) -> None:
    """Its gid is never given out again, so only a group that nothing depends on may go."""
    backend = manager.backend
    entry, name = backend.group(name), backend.spelt(name)
    if backend.source.kind == "managed" and name in (EVERYONE, LOCKED):
        raise InputError(f"{name} is a group that labslurm needs", "Leave it.")
    if keys := [key for key, group in uses_of(manager.record.config) if backend.spelt(group) == name]:
        raise InputError(f"{keys[0]} names {name}", "Take it out of labslurm.yml, and run `labslurm install` first.")
    gid = entry.one("gidNumber")
    owners = (
        backend.ldap.search(f"(&{backend.source.is_user}{equals('gidNumber', gid)})", backend.source.user_name)
        if gid
        else []
    )
    if owners:
        owner = owners[0].one(backend.source.user_name)
        raise InputError(f"{name} is the primary group of {owner}", "A user's own group goes with `user remove`.")
    if members := next(group.members for group in backend.listing()[1] if group.name == name):
        command = shlex.join(["labslurm", "group", "remove-member", name, *members])
        raise InputError(f"{name} has members, who would lose its files", f"To go on, first run `{command}`.")
    if backend.source.kind == "ad" and not from_domain:
        raise InputError(f"this would delete {name} from the whole AD domain, for good", "Pass --from-domain.")
    manager.ids.save()
    backend.ldap.delete(entry.dn)
    manager.show(lambda it: name in manager.local[it.name].gids or not it.run("getent", "group", "--", name).ok)
