#!/usr/bin/python3 -I
"""make-homes FOLDER...: make the home folders that were asked for in these shared folders. Written by labslurm.

A host asks by making a file in FOLDER/.labslurm-new-homes as the user. Only that file's owner is read, so a user can
ask for nothing but their own home, and no port is opened for it.
"""

from __future__ import annotations

import contextlib
import os
import pwd
import stat
import subprocess
import sys

REQUESTS = ".labslurm-new-homes"
DROP_BOX = 0o1733
FIRST_USER, NOBODY = 1000, 65534


def open_requests(folder: str) -> int:
    """Users may be able to write in the shared folder, so the name may be a link, or another folder moved there."""
    path = f"{folder}/{REQUESTS}"
    with contextlib.suppress(FileExistsError):
        os.mkdir(path, 0o700)
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    status = os.fstat(descriptor)
    prepared = stat.S_IMODE(status.st_mode) == DROP_BOX
    if status.st_uid != os.geteuid() or (not prepared and os.listdir(descriptor)):
        os.close(descriptor)
        raise PermissionError(f"{path} is not the folder that labslurm made: move it away")
    if not prepared:
        os.fchmod(descriptor, DROP_BOX)
    return descriptor


def take_requests(folder: str) -> set[int]:
    """The uids that have asked."""
    requests, uids = open_requests(folder), set()
    try:
        for name in os.listdir(requests):
            with contextlib.suppress(OSError):
                status = os.stat(name, dir_fd=requests, follow_symlinks=False)
                if stat.S_ISREG(status.st_mode) and not status.st_size:
                    os.unlink(name, dir_fd=requests)
                    uids.add(status.st_uid)
    finally:
        os.close(requests)
    return uids


def homeless(uid: int, folder: str) -> str | None:
    """The name of a person whose home belongs in the folder and is missing."""
    with contextlib.suppress(KeyError):
        account = pwd.getpwuid(uid)
        inside = os.path.normpath(account.pw_dir).startswith(f"{folder}/")
        if uid >= FIRST_USER and uid != NOBODY and inside and not os.path.lexists(account.pw_dir):
            return account.pw_name
    return None


def main(*folders: str) -> int:
    failed = False
    for folder in folders:
        try:
            for uid in take_requests(folder):
                if name := homeless(uid, folder):
                    code = subprocess.run(["mkhomedir_helper", name, "0077"], check=False).returncode
                    print(f"the home of {name} could not be made" if code else f"made the home of {name}")
        except OSError as error:
            print(error, file=sys.stderr)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
