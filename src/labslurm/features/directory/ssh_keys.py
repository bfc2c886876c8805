"""A user's SSH keys: in the directory, and in their authorized_keys on each host, which sshd takes as well."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath

from labslurm.errors import InputError, LabslurmError
from labslurm.features.directory import roster
from labslurm.features.directory.backends import DirectoryBackend
from labslurm.features.directory.homes import Home, account_of
from labslurm.features.directory.users import UserManager
from labslurm.hostlist import fold
from labslurm.transport.pool import ConnectionPool
from labslurm.transport.session import Session

_KEY = re.compile(r"(?:^|\s)((?:sk|ssh|ecdsa)-[\w@.-]{1,60})\s+(AAAA[A-Za-z0-9+/]*={0,2})(?=\s|$)")
_USUAL_FILES = ".ssh/authorized_keys .ssh/authorized_keys2"


@dataclass
class Key:
    kind: str
    blob: str
    comment: str
    in_directory: bool = False
    hosts: list[str] = field(default_factory=list)  # whose authorized_keys have it

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(base64.b64decode(self.blob)).digest()
        return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"


def parse_keys(lines: Iterable[str]) -> Iterator[Key]:
    """With or without options before the key."""
    for line in lines:
        found = None if line.lstrip().startswith("#") else _KEY.search(line)
        if found and roster.public_key(f"{found[1]} {found[2]}"):
            yield Key(found[1], found[2], line[found.end() :].strip())


def key_files(setting: str, user: str, account: Home) -> list[str]:
    """The paths that sshd's AuthorizedKeysFile stands for."""
    tokens = {"%%": "%", "%h": account.path, "%u": user, "%U": str(account.uid)}
    paths = (re.sub("%[%huU]", lambda token: tokens[token[0]], word) for word in setting.split() if word != "none")
    return [str(PurePosixPath(account.path, path)) for path in paths]


def _read_files(user: str, session: Session) -> dict[str, list[Key]]:
    if (account := account_of(user, session)) is None:
        return {}
    shown = session.run("sshd", "-T", "-C", f"user={user},host=localhost,addr=127.0.0.1").stdout
    setting = re.search(r"^authorizedkeysfile (.*)$", shown, re.MULTILINE)
    # As the user, who could have made one a link to any file.
    return {
        path: list(parse_keys(session.run("head", "-c", "2M", "--", path, user=user).stdout.splitlines()))
        for path in key_files(setting[1] if setting else _USUAL_FILES, user, account)
    }


def _merged(listed: Iterable[str], files: Mapping[str, Mapping[str, list[Key]]]) -> list[Key]:
    keys: dict[str, Key] = {}
    for key in parse_keys(listed):
        keys.setdefault(key.blob, key).in_directory = True
    for host, found in files.items():
        for key in {key.blob: key for in_file in found.values() for key in in_file}.values():
            keys.setdefault(key.blob, key).hosts.append(host)
    return list(keys.values())


def list_keys(pool: ConnectionPool, hosts: Collection[str], backend: DirectoryBackend, user: str) -> list[Key]:
    return _merged(backend.keys(user), pool.each(hosts, partial(_read_files, backend.spelt(user))))


def choose(keys: Collection[Key], given: str) -> list[Key]:
    """By fingerprint, by comment, or as the key itself or its file."""
    named = [key for key in keys if given in (key.fingerprint, key.fingerprint.removeprefix("SHA256:"))]
    named = named or [key for key in keys if given and given == key.comment]
    if len(named) > 1:
        raise InputError(f"{len(named)} keys have the comment {given}", "Name one by its fingerprint.")
    if named or not roster.names_keys(given):
        return named
    blobs = {key.blob for key in parse_keys(roster.read_keys(given))}
    return [key for key in keys if key.blob in blobs]


def remove_keys(manager: UserManager, user: str, given: str) -> list[Key]:
    pool, backend = manager.ctx.pool, manager.backend
    listed, user = backend.keys(user), backend.spelt(user)
    manager.refuse_own_account(user)
    files = pool.each(manager.local, partial(_read_files, user))
    keys = choose(_merged(listed, files), given)
    if not keys:
        where = f" on the hosts in reach, which {fold(manager.away)} is not" if manager.away else ""
        raise InputError(f"{user} has no such key{where}", f"See `labslurm user list-keys {user}`.")
    blobs = {key.blob for key in keys}
    backend.remove_keys(user, [line for line in listed if any(key.blob in blobs for key in parse_keys([line]))])

    def strike_out(session: Session) -> None:
        for path, in_file in files[session.name].items():
            if script := [word for key in in_file if key.blob in blobs for word in ("-e", rf"\#{key.blob}#d")]:
                output = session.run("sed", "-i", "--follow-symlinks", *script, "--", path, user=user)
                if not output.ok:
                    cause = f"{session.name}: the key is out of the directory, but still in {path}"
                    raise LabslurmError(cause, "Delete its line there, then run this again.", output.last_lines(1))

    def has_forgotten(session: Session) -> bool:
        offered = session.run("sss_ssh_authorizedkeys", user, timeout=60)
        return offered.code is not None and not any(blob in offered.stdout for blob in blobs)

    pool.each(manager.local, strike_out)
    manager.show(has_forgotten)
    if manager.away:
        raise LabslurmError(
            f"the key is revoked on every host but {fold(manager.away)}, which cannot be reached and may have a copy",
            f"When it is back, run `labslurm user remove-key {user} {keys[0].fingerprint}`.",
        )
    return keys
