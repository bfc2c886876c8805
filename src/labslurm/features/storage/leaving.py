"""A host that leaves: whose files stay on it, and unmounting its shared folders without losing the way in."""

import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from labslurm.checks.accounts import listed
from labslurm.checks.finding import Finding
from labslurm.cluster.owners import human_users
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.login_guard import log_in_afresh
from labslurm.errors import LabslurmError
from labslurm.facts.host import HostFacts
from labslurm.features.storage.seen import Seen, ask
from labslurm.transport.session import Session

_PROGRAM = "shared_folders.py"
_ON_DISCONNECT = "shared-folders"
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


def check_unused(session: Session) -> Iterator[Finding]:
    """Once the server has withdrawn a folder, what those programs write is lost."""
    for path, folder in Seen(folders=ask(session, _PROGRAM, "look")).folders.items():
        if folder.mounted and (users := [user.text for user in folder.users if not user.in_job]):
            remedy = "Have those users log out and end their programs, then run this again."
            yield Finding("folder-in-use", (session.name,), f"{path} is in use", remedy, tuple(users[:8]))


def unmount_guarded(ctx: Context, session: Session, mounter: str) -> None:
    """The administrator's key may be in a shared home alone. Unless a new login works, the folders come back."""
    folders = Seen(folders=ask(session, _PROGRAM, "look")).folders
    if not (sources := {path: folder.ours for path, folder in folders.items() if folder.ours}):
        return
    mounts = {path: [source, *folders[path].options] for path, source in sources.items()}
    mount_again = ["sh", "-c", 'printf %s "$1" | "$2" apply "$3"', "sh", json.dumps(mounts), mounter, session.user]
    session.on_disconnect(_ON_DISCONNECT, mount_again)
    session.check_output(mounter, "leave", timeout=300)
    try:
        log_in_afresh(ctx, session)
    except LabslurmError as error:
        session.check_output(*mount_again, timeout=300)
        session.on_disconnect(_ON_DISCONNECT)
        raise LabslurmError(
            f"{session.name}: {session.user} cannot log in without {', '.join(sources)}, which is mounted again",
            "Give that account a home on the host's own disk, with your key in it, then run this again.",
            error.evidence,
        ) from None
    session.on_disconnect(_ON_DISCONNECT)
