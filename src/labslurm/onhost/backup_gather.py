"""Copies what a backup holds into one private folder, while the cluster runs."""

from __future__ import annotations

import contextlib
import glob
import gzip
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
import time
from typing import IO, Any

PIECE = 2**20
# Slurm's state is often on the same disk, and a slurmctld that cannot save it loses jobs.
RESERVE_BYTES = 200 * 2**20
STATE_ATTEMPTS = 100


class Failure(Exception):
    pass


def pour(source: IO[bytes], target: Any, folder: str) -> None:
    while piece := source.read(PIECE):
        if shutil.disk_usage(folder).free < RESERVE_BYTES:
            raise Failure(f"its disk would have less than {RESERVE_BYTES // 2**20} MB free")
        target.write(piece)


def keep(source: IO[bytes], target: str) -> None:
    status, folder = os.fstat(source.fileno()), os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    with open(target, "wb") as copy:
        pour(source, copy, folder)
    os.chown(target, status.st_uid, status.st_gid)
    os.chmod(target, stat.S_IMODE(status.st_mode) & 0o777)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def copy_file(path: str, target: str) -> None:
    with open(path, "rb") as source:
        keep(source, target)


def copy_folder(path: str, target: str, follow_links: bool = True) -> None:
    for folder, _, names in os.walk(path):
        for source in (os.path.join(folder, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                if os.path.isfile(source) and (follow_links or not os.path.islink(source)):
                    copy_file(source, os.path.join(target, os.path.relpath(source, path)))


def copy_matches(pattern: str, target: str) -> None:
    for path in glob.glob(pattern):
        copy_file(path, os.path.join(target, os.path.basename(path)))


def save_output(argv: list[str], target: str) -> None:
    folder = os.path.dirname(target)
    os.makedirs(folder, exist_ok=True)
    with tempfile.TemporaryFile() as errors, gzip.open(target, "wb", compresslevel=3) as packed:
        with subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as process:
            assert process.stdout
            pour(process.stdout, packed, folder)
        if process.returncode:
            errors.seek(0)
            said = errors.read(4096).decode(errors="replace").strip().splitlines()
            raise Failure(f"{os.path.basename(target)} could not be made: {' '.join(said[-2:])}")


def _saved_files(path: str) -> dict[str, tuple[int, int]]:
    with os.scandir(path) as entries:
        files = [entry for entry in entries if entry.is_file(follow_symlinks=False)]
        return {entry.name: (entry.inode(), entry.stat().st_mtime_ns) for entry in files}


def copy_state(path: str, target: str) -> None:
    """slurmctld writes NAME.new and then links it as NAME, so a file that is open stays whole and as it was.

    All are opened at a moment when none is being replaced. The jobs' scripts come after: each is written before its
    job is saved, and outlives it by minutes.
    """
    for attempt in range(STATE_ATTEMPTS):
        with contextlib.ExitStack() as stack:
            try:
                before = _saved_files(path)
                files = {name: stack.enter_context(open(os.path.join(path, name), "rb")) for name in before}
                settled = _saved_files(path) == before
            except FileNotFoundError:
                if not os.path.isdir(path):
                    raise
                settled = False
            # One that stays for a second was left by a crash.
            if settled and (attempt >= 10 or not any(name.endswith(".new") for name in files)):
                for name in (name for name in files if not name.endswith(".new")):
                    keep(files[name], os.path.join(target, name))
                break
        time.sleep(0.1)
    else:
        raise Failure(f"the files in {path} do not stop changing")
    for folder in glob.glob(os.path.join(glob.escape(path), "hash.*")):
        copy_folder(folder, os.path.join(target, os.path.basename(folder)), follow_links=False)


def gather(folder: str, items: list[dict[str, Any]]) -> dict[str, Any]:
    ways: dict[str, Any] = {
        "file": copy_file,
        "folder": copy_folder,
        "matches": copy_matches,
        "output": save_output,
        "state": copy_state,
    }
    try:
        for item in items:
            ways[item["kind"]](item["source"], os.path.join(folder, item["name"]))
    except (Failure, OSError) as error:
        return {"error": str(error)}
    return {}


if __name__ == "__main__":
    os.umask(0o077)
    json.dump(gather(**json.loads(sys.argv[1])), sys.stdout)
