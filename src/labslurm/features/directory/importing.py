"""`labslurm user import` and `labslurm group import`. The local accounts stay as they are."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

from labslurm.errors import LabslurmError
from labslurm.facts.accounts import Accounts
from labslurm.features.directory import roster, server
from labslurm.features.directory.backends import ManagedBackend, Undo
from labslurm.features.directory.import_groups import (
    LocalGroup,
    describe_left_out,
    groups_of,
    is_importable,
    local_group,
    shared_groups,
)
from labslurm.features.directory.import_plan import DIRECTORY, LocalUser, conflicts, parse_users
from labslurm.features.directory.roster import NewUser
from labslurm.features.directory.source import LOCKED
from labslurm.features.directory.users import UserManager
from labslurm.hostlist import fold
from labslurm.transport.session import Session


@dataclass(frozen=True)
class Imported:
    users: list[str]
    groups: list[str]  # that were added, or gained members


def import_users(manager: UserManager, names: Collection[str]) -> Imported:
    """Without names, all but the closed accounts and those that labslurm logs in with. Their groups come along."""
    ctx = manager.ctx
    backend, directory = _directory(manager)
    found = ctx.pool.each(manager.local, partial(_read_users, manager.local))
    everyone = {name for users in found.values() for name in users} - {"slurm", "munge"}
    roster.refuse([f"no host has a local user {name} with a uid from 1000" for name in names if name not in everyone])
    closed = {name for on_host in found.values() for name, user in on_host.items() if user.closed}
    wanted = sorted(set(names) or everyone - closed - {ctx.pool[host].user for host in manager.local})
    copies = {name: {host: on[name] for host, on in found.items() if name in on} for name in wanted}
    listed = {name: list(on.values()) for name, on in copies.items()}
    theirs = [name for name in groups_of(wanted, manager.local) if is_importable(name, manager.local)]
    _refuse_conflicts(conflicts(listed, {**manager.local, DIRECTORY: directory}, theirs))
    new = [name for name in wanted if name not in directory.uids]
    keys = {name: _keys(manager, copies[name]) for name in new}
    groups = [local_group(name, manager.local, wanted) for name in theirs]
    with manager.all_or_none() as undo:
        for name in new:
            _add(backend, listed[name], keys[name], undo)
        changed = [group.name for group in groups if _add_group(backend, group, undo)]
    if new:
        manager.welcome(new)
    return _finish(manager, Imported(new, changed), groups, wanted)


def import_groups(manager: UserManager, names: Collection[str]) -> Imported:
    """Without names, all that are neither the system's nor one user's own. Members who are only local stay so."""
    backend, directory = _directory(manager)
    known = {name for accounts in manager.local.values() for name in accounts.gids}
    faults = [f"no host has a local group {name}" for name in names if name not in known]
    own = (name for name in names if name in known and not is_importable(name, manager.local))
    roster.refuse([*faults, *(f"{name} is a group of the system, and stays each host's own" for name in own)])
    wanted = sorted(set(names)) or shared_groups(manager.local)
    _refuse_conflicts(conflicts({}, {**manager.local, DIRECTORY: directory}, wanted))
    groups = [local_group(name, manager.local, directory.uids) for name in wanted]
    with manager.all_or_none() as undo:
        changed = [group.name for group in groups if _add_group(backend, group, undo)]
    return _finish(manager, Imported([], changed), groups, ())


def _directory(manager: UserManager) -> tuple[ManagedBackend, Accounts]:
    assert isinstance(manager.backend, ManagedBackend)
    if manager.away:
        raise LabslurmError(f"{fold(manager.away)}: its ids cannot be compared", "Bring it back, then run this again.")
    users, groups = manager.backend.listing()
    return manager.backend, Accounts({it.name: it.uid or 0 for it in users}, {it.name: it.gid or 0 for it in groups})


def _refuse_conflicts(lines: list[str]) -> None:
    if lines:
        remedy = "Run `labslurm user align`, which renumbers accounts and their files, and any `usermod -g` above."
        raise LabslurmError("ids differ between hosts (nothing was changed)", remedy, lines)


def _add_group(backend: ManagedBackend, group: LocalGroup, undo: Undo) -> bool:
    """Whether the directory lacked it, or one of its members."""
    if is_new := not backend.find_group(group.name):
        backend.add_group(group.name, group.gid)
        undo.append(partial(backend.ldap.delete, server.group_dn(group.name)))
    joining = [name for name in group.members if not backend.is_member(name, group.name)]
    for name in joining:
        backend.set_member(name, group.name, True)
        undo.append(partial(backend.set_member, name, group.name, False))
    return is_new or bool(joining)


def _finish(manager: UserManager, imported: Imported, groups: list[LocalGroup], users: Collection[str]) -> Imported:
    if imported.groups:
        manager.show(lambda session: session.run("getent", "-s", "sss", "group", "--", *imported.groups).ok)
    for line in describe_left_out(groups, users, manager.local):
        manager.ctx.report.warn(line)
    return imported


def _read_users(local: Mapping[str, Accounts], session: Session) -> dict[str, LocalUser]:
    passwd, shadow = (session.check_output("cat", path) for path in ("/etc/passwd", "/etc/shadow"))
    return parse_users(passwd, shadow, local[session.name].gids, int(time.time() // 86400))


def _keys(manager: UserManager, copies: Mapping[str, LocalUser]) -> tuple[str, ...]:
    keys: list[str] = []
    for host, user in copies.items():
        # As the user, who could have made it a link to any file.
        read = manager.ctx.pool[host].run("head", "-c", "200000", f"{user.home}/.ssh/authorized_keys", user=user.name)
        lines = [line for line in map(str.strip, read.stdout.splitlines()) if line and not line.startswith("#")]
        plain = list(filter(None, map(roster.public_key, lines)))
        if len(plain) < len(lines):
            manager.ctx.report.warn(f"{host}: keys of {user.name} that have options or are damaged are left out")
        keys += plain
    return tuple(dict.fromkeys(keys))


def _add(backend: ManagedBackend, copies: list[LocalUser], keys: tuple[str, ...], undo: Undo) -> None:
    user = max(copies, key=lambda copy: (bool(copy.password_hash), copy.changed))
    if not backend.find_group(user.group):
        server.add_group(backend.ldap, user.group, user.gid)
        undo.append(lambda: backend.ldap.delete(server.group_dn(user.group)))
    kept = {
        "homeDirectory": [user.home],
        "loginShell": [user.shell or "/bin/sh"],
        "userPassword": ["{CRYPT}" + user.password_hash] if user.password_hash else [],
    }
    groups = (LOCKED,) if any(copy.locked for copy in copies) else ()
    backend.add_account(NewUser(user.name, user.full_name, keys=keys, groups=groups), user.uid, user.gid, kept, undo)
