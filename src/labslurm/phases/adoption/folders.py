"""Slurm's folders that cannot stay where the old cluster has them, and carrying the queue to the new place."""

import re
from pathlib import PurePosixPath

from labslurm.catalog.paths import Layout
from labslurm.transport.session import Session

_NOT_ITS_OWN = re.compile(
    r"/|/(tmp|home|opt|srv|run|etc|mnt|data)|/var(/(spool|lib|tmp|run|log|local))?|/usr(/local)?|.*%.*"
)
_STATE_FILES = (
    *("hash.[0-9]", "*_state", "*_state.old", "*_usage", "*_usage.old", "last_config_lite*", "last_tres*"),
    *("priority_last_decay_ran*", "clustername", "dbd.messages"),
)
# Only one slurmctld runs at a time, so of two copies of a file the newer is right, after any interruption.
_COPY = """
from=$0 to=$1 && shift && mkdir -p "$to" || exit
for name; do
  find "$from/" -mindepth 1 -maxdepth 1 -name "$name" -exec cp --archive --update -t "$to" {} + || exit
done
sync --file-system "$to"
"""
_CLEAR = """
[ ! -e "$1" ] || exit 0
mkdir -p "$0" "$1.partial" && find "$0/" -mindepth 1 -maxdepth 1 -exec mv -t "$1.partial" {} + && mv "$1.partial" "$1"
"""


def own_folders(old: Layout, has_backup_controller: bool) -> Layout:
    """labslurm sets the owner and mode of both. With a backup controller, the state is on a file server."""
    state, spool = old.state_dir, old.spool_dir
    if _NOT_ITS_OWN.fullmatch(state) or has_backup_controller or PurePosixPath(spool).is_relative_to(state):
        state = Layout().state_dir
    if _NOT_ITS_OWN.fullmatch(spool) or PurePosixPath(spool).is_relative_to(state):
        spool = Layout().spool_dir
    return old.model_copy(update={"state_dir": state, "spool_dir": spool})


def clear_once(controller: Session, folder: str, aside: str) -> None:
    """What an earlier Slurm left there could be newer than the queue."""
    controller.check_output("sh", "-c", _CLEAR, folder, aside, timeout=600)


def copy_state(controller: Session, source: str, target: str) -> None:
    controller.check_output("sh", "-c", _COPY, source, target, *_STATE_FILES, timeout=600)
