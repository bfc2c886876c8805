"""`labslurm user import`. The local accounts stay as they are."""

import time
from collections.abc import Collection, Mapping
from functools import partial

from labslurm.errors import LabslurmError
from labslurm.facts.accounts import Accounts
from labslurm.hostlist import fold
from labslurm.parts.directory import roster, server
from labslurm.parts.directory.books import ManagedBook, Undo
from labslurm.parts.directory.import_plan import DIRECTORY, LocalUser, conflicts, parse_users
from labslurm.parts.directory.people import People
from labslurm.parts.directory.roster import NewUser
from labslurm.parts.directory.source import LOCKED
from labslurm.remote.session import Session


def import_users(people: People, names: Collection[str]) -> list[str]:
    """Without names, all but the closed accounts and those that labslurm logs in with. Returns who was added."""
    run, book = people.run, people.book
    assert isinstance(book, ManagedBook)
    if people.away:
        raise LabslurmError(f"{fold(people.away)}: its uids cannot be compared", "Bring it back, then run this again.")
    found = run.fleet.each(people.local, partial(_read_users, people.local))
    everyone = {name for users in found.values() for name in users} - {"slurm", "munge"}
    roster.refuse([f"no host has a local user {name} with a uid from 1000" for name in names if name not in everyone])
    users, groups = book.listing()
    directory = Accounts({it.name: it.uid or 0 for it in users}, {it.name: it.gid or 0 for it in groups})
    closed = {name for on_host in found.values() for name, user in on_host.items() if user.closed}
    wanted = sorted(set(names) or everyone - closed - {run.fleet[host].user for host in people.local})
    copies = {name: {host: on[name] for host, on in found.items() if name in on} for name in wanted}
    listed = {name: list(on.values()) for name, on in copies.items()}
    if lines := conflicts(listed, {**people.local, DIRECTORY: directory}):
        remedy = "Run `labslurm user align`, which renumbers accounts and their files, and any `usermod -g` above."
        raise LabslurmError("ids differ between hosts (nothing was changed)", remedy, lines)
    new = [name for name in wanted if name not in directory.uids]
    keys = {name: _keys(people, copies[name]) for name in new}
    with people.all_or_none() as undo:
        for name in new:
            _add(book, listed[name], keys[name], undo)
    if new:
        people.welcome(new)
    return new


def _read_users(local: Mapping[str, Accounts], session: Session) -> dict[str, LocalUser]:
    passwd, shadow = (session.must("cat", path) for path in ("/etc/passwd", "/etc/shadow"))
    return parse_users(passwd, shadow, local[session.name].gids, int(time.time() // 86400))


def _keys(people: People, copies: Mapping[str, LocalUser]) -> tuple[str, ...]:
    keys: list[str] = []
    for host, user in copies.items():
        # As the user, who could have made it a link to any file.
        read = people.run.fleet[host].run("head", "-c", "200000", f"{user.home}/.ssh/authorized_keys", user=user.name)
        lines = [line for line in map(str.strip, read.stdout.splitlines()) if line and not line.startswith("#")]
        plain = list(filter(None, map(roster.public_key, lines)))
        if len(plain) < len(lines):
            people.run.report.warn(f"{host}: keys of {user.name} that have options or are damaged are left out")
        keys += plain
    return tuple(dict.fromkeys(keys))


def _add(book: ManagedBook, copies: list[LocalUser], keys: tuple[str, ...], undo: Undo) -> None:
    user = max(copies, key=lambda copy: (bool(copy.password_hash), copy.changed))
    if not book.find_group(user.group):
        server.add_group(book.ldap, user.group, user.gid)
        undo.append(lambda: book.ldap.delete(server.group_dn(user.group)))
    kept = {
        "homeDirectory": [user.home],
        "loginShell": [user.shell or "/bin/sh"],
        "userPassword": ["{CRYPT}" + user.password_hash] if user.password_hash else [],
    }
    groups = (LOCKED,) if any(copy.locked for copy in copies) else ()
    book.add_account(NewUser(user.name, user.full_name, keys=keys, groups=groups), user.uid, user.gid, kept, undo)
