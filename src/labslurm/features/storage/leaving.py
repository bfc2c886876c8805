"""Unmounting the shared folders of a host that leaves, without losing the way in."""

import json
from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.engine.context import Context
from labslurm.engine.login_guard import log_in_afresh
from labslurm.errors import LabslurmError
from labslurm.features.storage.seen import Seen, ask
from labslurm.transport.session import Session

_PROGRAM = "shared_folders.py"
_ON_DISCONNECT = "shared-folders"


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
