#!/usr/bin/python
"""Unpack a build to its prefix, if it is given the archive, and link it into /usr/local."""

from __future__ import annotations

import sys

if "" in sys.path:  # A json.py in the administrator's home must not be imported.
    sys.path.remove("")

import filecmp
import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

# Ansible fills this in. A module without its Python library starts in a tenth of the time.
ARGUMENTS = r"""<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>"""
LINKED = ("bin/*", "sbin/*", "share/man/man[158]/*")


def check_digest(archive: str, expected: str) -> None:
    digest = hashlib.sha256()
    with open(archive, "rb") as file:
        while piece := file.read(2**20):
            digest.update(piece)
    if digest.hexdigest() != expected:
        raise OSError(f"the build arrived with the sha256 {digest.hexdigest()}, not {expected}, and was not unpacked")


def intact(target: Path, original: Path) -> bool:
    if original.is_symlink() or target.is_symlink() or not target.is_file():
        return False
    mine, theirs = target.stat(), original.stat()
    same_access = (mine.st_mode, mine.st_uid, mine.st_gid) == (theirs.st_mode, theirs.st_uid, theirs.st_gid)
    return same_access and filecmp.cmp(target, original, shallow=False)


def unpack(archive: str, prefix: Path) -> None:
    """The prefix appears whole or not at all. One that exists is mended a file at a time, under running daemons."""
    partial = prefix.with_name(f".{prefix.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    argv = ["tar", "--extract", "--file", archive, "--directory", str(partial)]
    if (done := subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)).returncode != 0:
        raise OSError(done.stderr)
    if prefix.exists():
        for path in [path for path in partial.rglob("*") if not path.is_dir()]:
            target = prefix / path.relative_to(partial)
            target.parent.mkdir(parents=True, exist_ok=True)
            if not intact(target, path):  # Else a daemon would be left running a deleted program.
                path.replace(target)
        shutil.rmtree(partial)
    else:
        partial.rename(prefix)


def link(target: Path, name: Path) -> None:
    name.parent.mkdir(parents=True, exist_ok=True)
    partial = name.with_name(f".{name.name}.partial")
    partial.unlink(missing_ok=True)
    partial.symlink_to(target)
    partial.replace(name)


def leads_to(name: Path, target: Path) -> bool:
    """As a link, or as a wrapper of the role slurm_enrol."""
    if name.is_symlink():
        return name.readlink() == target
    return name.is_file() and name.read_bytes().rstrip().endswith(f'\nexec {target} "$@"'.encode())


def install(given: dict[str, Any]) -> dict[str, bool]:
    archive, prefix, check_only = given.get("archive"), Path(given["prefix"]), given["_ansible_check_mode"]
    if archive and not check_only:
        if given["sha256"]:
            check_digest(archive, given["sha256"])
        unpack(archive, prefix)
    parts = LINKED if given["link"] else ()
    links = {target: "/usr/local" / target.relative_to(prefix) for part in parts for target in prefix.glob(part)}
    wrong = {target: name for target, name in links.items() if not leads_to(name, target)}
    if not check_only:
        for target, name in wrong.items():
            link(target, name)
    return {"changed": bool(archive or wrong)}


if __name__ == "__main__":
    os.umask(0o022)
    try:
        print(json.dumps(install(json.loads(ARGUMENTS))))
    except OSError as error:
        print(json.dumps({"failed": True, "msg": str(error)}))
