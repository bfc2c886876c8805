"""Whether a server that is not ours gives users the uids that the cluster does. NFS goes by the number alone."""

import re
from collections.abc import Collection, Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.facts.accounts import parse_ids
from labslurm.facts.text import printable
from labslurm.transport.session import Session

_FIRST_USER, _NOBODY = 1000, (65534, 4294967294)
_MOST_FOLDERS = 500
_AGREE = (
    "Make the server use the cluster's uids: join it to the same directory with the same id mapping (for Active "
    "Directory, RFC 2307 there and `directory.ids: directory` here), then chown these folders on it."
)
_IDMAP = "Give the server and /etc/idmapd.conf on the hosts one NFSv4 domain, or mount with `options: [vers=3]`."


def check_nas(session: Session, path: str, source: str) -> Iterator[Finding]:
    """By the folders at its top that are named after a user."""
    listing = ("find", f"{path}/", "-mindepth", "1", "-maxdepth", "1", "-type", "d", "-printf", r"%U %f\0")
    rows = re.findall(r"([0-9]{1,10}) ([^\W\d][\w.@-]*)\0", session.run(*listing, timeout=20).stdout)
    owners = {name: int(uid) for uid, name in rows[:_MOST_FOLDERS] if int(uid)}
    if owners:
        keys = {*owners, *map(str, owners.values())}
        users = parse_ids(session.run("getent", "passwd", "--", *sorted(keys), timeout=120).stdout)
        yield from compare_owners(path, source, owners, users)


def compare_owners(path: str, source: str, owners: Mapping[str, int], users: Mapping[str, int]) -> Iterator[Finding]:
    """`owners` has the uid of each folder by its name, and `users` the cluster's uids."""
    users = {name: uid for name, uid in users.items() if uid >= _FIRST_USER and uid not in _NOBODY}
    names = {uid: name for name, uid in users.items()}
    wrong = {name: owner for name, owner in owners.items() if users.get(name, owner) != owner}

    def lines(these: Collection[str]) -> tuple[str, ...]:
        told = (
            f"{path}/{name} belongs to uid {wrong[name]}{f' ({names[wrong[name]]})' if wrong[name] in names else ''}, "
            f"but {name} is {users[name]}"
            for name in sorted(these)[:8]
        )
        return tuple(map(printable, told))

    if taken := [name for name, owner in wrong.items() if owner in names]:
        cause = f"{source} and the cluster disagree on uids, so users own each other's folders in {path}"
        yield Finding("nas-uid-taken", (), cause, _AGREE, lines(taken))
    if unmapped := [name for name, owner in wrong.items() if owner in _NOBODY]:
        cause = f"users' folders in {path} show as nobody's, since {source} names their owners in another domain"
        yield Finding("nas-idmap", (), cause, _IDMAP, lines(unmapped), "warning")
    if strange := wrong.keys() - {*taken, *unmapped}:
        cause = f"{source} and the cluster disagree on uids, so users do not own their folders in {path}"
        yield Finding("nas-uid-differs", (), cause, _AGREE, lines(strange), "warning")
