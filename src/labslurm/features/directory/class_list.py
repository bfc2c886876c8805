"""A list of people that is given again: who is new, and which rows differ from the directory."""

import shlex
from collections.abc import Iterator, Sequence

from labslurm.features.directory.backends import DirectoryBackend, User
from labslurm.features.directory.roster import NewUser
from labslurm.features.directory.ssh_keys import parse_keys


def compare(backend: DirectoryBackend, rows: Sequence[NewUser]) -> tuple[list[NewUser], list[str]]:
    """The rows of new people, and a line for each difference in the others."""
    known = {user.name: user for user in backend.listing()[0]}
    old = [row for row in rows if row.name in known]
    lines = [
        row.origin + line
        for row in old
        for line in differences(row, known[row.name], backend.keys(row.name) if row.keys else ())
    ]
    return [row for row in rows if row.name not in known], lines


def differences(row: NewUser, user: User, keys: Sequence[str]) -> Iterator[str]:
    """An empty cell says nothing, and neither does a key or group that the user has gained since."""
    for what, listed, stored in (("full-name", row.full_name, user.full_name), ("mail", row.mail, user.mail)):
        if listed and listed != stored:
            command = shlex.join(["labslurm", "user", "change", user.name, f"--{what}", listed])
            has = f"has the {what.replace('-', ' ')} {stored}" if stored else f"has no {what}"
            yield f"{user.name} {has}. To change that: {command}"
    for group in row.groups:
        if group.lower() not in map(str.lower, user.groups):
            command = shlex.join(["labslurm", "group", "add-member", group, user.name])
            yield f"{user.name} is not in {group}. To change that: {command}"
    blobs = {key.blob for key in parse_keys(keys)}
    for key in parse_keys(row.keys):
        if key.blob not in blobs:
            yield f"{user.name} lacks the key {key.fingerprint}. Unless it was revoked, give it with `user add-key`"
    if user.locked:
        yield f"{user.name} is locked. To change that: labslurm user unlock {user.name}"
