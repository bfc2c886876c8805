"""Whose files stay on a node that leaves the cluster."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from labslurm.checks.accounts import listed
from labslurm.checks.finding import Finding
from labslurm.cluster.owners import human_users
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.transport.session import Session

# The entries of these folders that are on the host's own disks, and hold more than a new home's dot files.
_LIST = r"""
for folder; do
    df --local -- "$folder" >/dev/null 2>&1 || continue
    for entry in "$folder"/*; do
        df --local -- "$entry" >/dev/null 2>&1 || continue
        [ -z "$(ls -- "$entry" | head -n 1)" ] || stat -L --printf='%u %U %n\0' -- "$entry"
    done
done
"""


def check_left_behind(session: Session, facts: HostFacts, record: Record) -> Iterator[Finding]:
    accounts, scratch = facts.accounts, record.config.storage.scratch
    homes = {PurePosixPath(accounts.users[name].home) for name in human_users(accounts) if name in accounts.users}
    folders = {
        "/home",
        *(str(home.parent) for home in homes if len(home.parts) > 2),
        *([scratch.path] if scratch else []),
    }
    rows = session.run("sh", "-c", _LIST, "sh", *sorted(folders), timeout=120).stdout.split("\0")
    owned = [found for row in rows if (found := re.fullmatch(r"([0-9]+) (.+?) (/.*)", row, re.DOTALL))]
    lines = [
        f"{path}, of {'uid ' + uid if user == 'UNKNOWN' else f'{user} (uid {uid})'}"
        for uid, user, path in (found.groups() for found in owned)
        if int(uid) >= 1000 and user != session.user
    ]
    if lines:
        cause = "users' files stay behind on its own disks, where the cluster no longer reaches them"
        remedy = "Have their owners copy what they need. Nothing is deleted."
        yield Finding("files-stay", (session.name,), cause, remedy, listed(lines), "warning")
