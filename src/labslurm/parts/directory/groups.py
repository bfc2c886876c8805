"""`labslurm group remove`."""

import shlex

from labslurm.errors import InputError
from labslurm.parts.directory.ldap import equals
from labslurm.parts.directory.named_groups import uses_of
from labslurm.parts.directory.people import People
from labslurm.parts.directory.source import EVERYONE, LOCKED


def remove_group(people: People, name: str, from_domain: bool) -> None:
    """Its gid is never given out again, so only a group that nothing depends on may go."""
    book = people.book
    entry, name = book.group(name), book.spelt(name)
    if book.source.kind == "managed" and name in (EVERYONE, LOCKED):
        raise InputError(f"{name} is a group that labslurm needs", "Leave it.")
    if keys := [key for key, group in uses_of(people.record.config) if book.spelt(group) == name]:
        raise InputError(f"{keys[0]} names {name}", "Take it out of labslurm.yml, and run `labslurm install` first.")
    gid = entry.one("gidNumber")
    owners = (
        book.ldap.search(f"(&{book.source.is_user}{equals('gidNumber', gid)})", book.source.user_name) if gid else []
    )
    if owners:
        owner = owners[0].one(book.source.user_name)
        raise InputError(f"{name} is the primary group of {owner}", "A user's own group goes with `user remove`.")
    if members := next(group.members for group in book.listing()[1] if group.name == name):
        command = shlex.join(["labslurm", "group", "remove-member", name, *members])
        raise InputError(f"{name} has members, who would lose its files", f"To go on, first run `{command}`.")
    if book.source.kind == "ad" and not from_domain:
        raise InputError(f"this would delete {name} from the whole AD domain, for good", "Pass --from-domain.")
    people.ids.save()
    book.ldap.delete(entry.dn)
    people.show(lambda it: name in people.local[it.name].gids or not it.run("getent", "group", "--", name).ok)
