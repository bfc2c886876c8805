"""A run's private folder on this machine, and removing those of runs that were killed."""

import contextlib
import fcntl
import os
import shutil
import tempfile
import time
from pathlib import Path

# Not TMPDIR: the path of a socket may have only about 100 characters.
PARENT = Path("/tmp")
_PREFIX = "labslurm-run-"
_TIME_TO_LOCK = 60


def new_run_folder() -> tuple[Path, int]:
    """The folder, and a descriptor that marks it as in use while it is open."""
    for other in PARENT.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            status = other.lstat()
            if status.st_uid == os.geteuid() and status.st_mtime < time.time() - _TIME_TO_LOCK:
                os.close(_lock(other))
                shutil.rmtree(other)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=PARENT))
    return folder, _lock(folder)


def _lock(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
