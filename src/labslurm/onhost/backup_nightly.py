"""The controller's backup of each night: the archive that `labslurm backup` writes, and an encrypted copy elsewhere.

With the argument `check` it only tries whether a copy could be made.
"""

from __future__ import annotations

import contextlib
import functools
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from . import backup_copies, backup_folder, backup_gather, backup_lock, backup_tar
from .backup_names import ENCRYPTED, NIGHTLY, expired_nightly, file_name, stamp_of
from .backup_queue import manifest_once_saved

SETTINGS = "/etc/labslurm-backup.json"
STATE = "/var/lib/labslurm-backup"
# The first and the last tell by their times when this was set up, and when all of it last went well.
SINCE, ERROR, SUCCEEDED = "since", "error", "succeeded"
TIMER = "labslurm-backup.timer"
PART = "backups"  # of the record, which says what to save
# The timer leaves a cluster alone while it is new, and its administrator still at work on it.
SETTLING_SECONDS = 4 * 3600
LOCK_SECONDS = 6 * 3600


class Failure(Exception):
    pass


@dataclass(frozen=True)
class Settings:
    record: str
    lock: str
    archives: str
    keep: int
    recipients: list[str]
    folder: str | None = None
    keeper: dict[str, Any] | None = None  # name, address, port, own_address
    token: str = ""

    @classmethod
    def load(cls) -> Settings:
        return cls(**json.loads(Path(SETTINGS).read_bytes()))


class ThisHost:
    now = staticmethod(time.time)

    def __init__(self) -> None:
        self.expand = functools.cache(lambda host_list: self.output("scontrol", "show", "hostnames", host_list).split())

    def output(self, *argv: str) -> str:
        try:
            done = subprocess.run(argv, capture_output=True, text=True, errors="replace", timeout=60, check=False)
        except subprocess.TimeoutExpired:
            raise Failure(f"{' '.join(argv[:3])} did not end") from None
        if done.returncode:
            raise Failure(f"{' '.join(argv[:3])} failed: {done.stderr}")
        return done.stdout

    def succeeds(self, *argv: str) -> bool:
        try:
            self.output(*argv)
        except Failure:
            return False
        return True

    def modified(self, path: str) -> float:
        return os.path.getmtime(path) if os.path.exists(path) else 0


def _record(settings: Settings) -> dict[str, Any]:
    """One that `labslurm backup` would refuse is refused here too."""
    if os.path.exists(os.path.join(os.path.dirname(settings.record), "moved")):
        raise Failure("this host is no longer the controller, and labslurm move-controller has not finished")
    record: dict[str, Any] = json.loads(Path(settings.record).read_bytes())
    if record.get("restore") and not record["restore"]["finished"]:
        raise Failure("labslurm restore has not finished")
    if "items" not in record["parts"].get(PART, {}):
        raise Failure("the labslurm install that set this up has not finished")
    return record


def write_archive(settings: Settings) -> Path:
    """The caller holds the lock."""
    record, archives = _record(settings), Path(settings.archives)
    gathered = archives / ".gathering"
    archives.mkdir(0o700, parents=True, exist_ok=True)
    shutil.rmtree(gathered, ignore_errors=True)
    try:
        manifest = manifest_once_saved(ThisHost(), record["layout"]["state_dir"], NIGHTLY)
        if failure := backup_gather.gather(str(gathered), record["parts"][PART]["items"]).get("error"):
            raise Failure(failure)
        (gathered / backup_tar.MANIFEST).write_text(json.dumps(manifest))
        archive = archives / file_name(record["config"]["cluster"], stamp_of(manifest["time"]), NIGHTLY)
        backup_tar.pack(str(gathered), str(archive))
    finally:
        shutil.rmtree(gathered, ignore_errors=True)
    # Whoever names a folder has chosen where the room goes.
    for name in expired_nightly(os.listdir(archives), archive.name, 1 if settings.folder else settings.keep):
        (archives / name).unlink()
    return archive


def _encrypt(source: IO[bytes], target: IO[bytes], recipients: list[str]) -> None:
    with tempfile.TemporaryFile() as listed:
        # Not as arguments, which any user can read: whoever knows a public key can make a file that its key opens.
        listed.write("\n".join(recipients).encode())
        listed.flush()
        argv = ["age", "--recipients-file", f"/dev/fd/{listed.fileno()}"]
        done = subprocess.run(
            argv, stdin=source, stdout=target, stderr=subprocess.PIPE, pass_fds=[listed.fileno()], check=False
        )
    if done.returncode:
        raise Failure(done.stderr.decode(errors="replace").partition("\n")[0] or "age failed")


def copy_to_folder(archive: IO[bytes], name: str, folder: str, settings: Settings) -> None:
    # With the cluster's name, since two may share the folder.
    partial_start = f"{backup_folder.PARTIAL}{name.rsplit('-', 2)[0]}."
    with backup_folder.opened(folder) as held:
        descriptor, partial = tempfile.mkstemp(dir=held, prefix=partial_start)
        try:
            with open(descriptor, "wb") as copy:
                _encrypt(archive, copy, settings.recipients)
                os.fsync(descriptor)
                owner = os.fstat(descriptor).st_uid
            os.replace(partial, f"{held}/{name}")
        finally:
            Path(partial).unlink(missing_ok=True)
        # A user who can write here must not push the copies out with files of later dates.
        own = [entry.name for entry in os.scandir(held) if _owner(entry) == owner]
        left = [it for it in own if it.startswith(partial_start)]  # by a night that was killed
        for old in (*expired_nightly(own, name, settings.keep), *left):
            os.unlink(f"{held}/{old}")


def _owner(entry: os.DirEntry[str]) -> int | None:
    with contextlib.suppress(FileNotFoundError):
        return entry.stat(follow_symlinks=False).st_uid
    return None


def _send(copy: IO[bytes], keeper: dict[str, Any], token: str) -> None:
    try:
        with backup_copies.connect(keeper["own_address"], keeper["address"], keeper["port"]) as connection:
            backup_copies.send(connection, token, copy)
    except OSError as error:
        raise Failure(
            f"{keeper['name']} cannot be reached on TCP {keeper['port']}: {error.strerror or error}"
        ) from None
    except backup_copies.Refused as error:
        raise Failure(f"{keeper['name']} takes no copy: {error}") from None


def copy_to_keeper(archive: IO[bytes], keeper: dict[str, Any], settings: Settings) -> None:
    # Packing has just needed as much room here, and has given it back.
    with tempfile.TemporaryFile(dir=settings.archives) as copy:
        _encrypt(archive, copy, settings.recipients)
        copy.seek(0)
        _send(copy, keeper, settings.token)


def back_up() -> None:
    with contextlib.ExitStack() as stack:
        with backup_lock.held(Settings.load().lock, LOCK_SECONDS):
            settings = Settings.load()  # The run that was waited for may have changed them.
            path = write_archive(settings)
            archive = stack.enter_context(path.open("rb"))
        print(f"The backup is {path}", flush=True)
        if settings.folder:
            copy_to_folder(archive, path.name + ENCRYPTED, settings.folder, settings)
        elif settings.keeper:
            copy_to_keeper(archive, settings.keeper, settings)


def check() -> None:
    settings = Settings.load()
    if settings.recipients:
        with open(os.devnull, "r+b") as nothing:
            _encrypt(nothing, nothing, settings.recipients)
    if settings.folder and (failure := backup_folder.check(settings.folder).get("error")):
        raise Failure(failure)
    if settings.keeper:
        _send(io.BytesIO(), settings.keeper, settings.token)


def _is_too_soon(state: Path) -> bool:
    """A timer is "running" only while the service that it started is, so a person's start is never skipped."""
    is_new = time.time() - ThisHost().modified(str(state / SINCE)) < SETTLING_SECONDS
    return is_new and ThisHost().output("systemctl", "show", "--value", "-p", "SubState", TIMER).strip() == "running"


@contextlib.contextmanager
def _recorded_in(state: Path) -> Iterator[None]:
    state.mkdir(0o755, exist_ok=True)
    try:
        yield
    except Exception as error:
        (state / ERROR).write_text(_one_line(error) + "\n")
        (state / ERROR).chmod(0o644)
        raise
    (state / SUCCEEDED).touch()
    (state / ERROR).unlink(missing_ok=True)


def _one_line(error: Exception) -> str:
    return " ".join("".join(it if it.isprintable() else " " for it in str(error) or repr(error)).split())[:300]


def _stop(*_: object) -> None:
    raise Failure("it was stopped before it had finished")


def main(arguments: list[str]) -> int:
    os.umask(0o077)
    signal.signal(signal.SIGTERM, _stop)
    try:
        if arguments == ["check"]:
            check()
        elif _is_too_soon(Path(STATE)):
            print("The cluster is new: its first backup is tomorrow's.")
        else:
            with _recorded_in(Path(STATE)):
                back_up()
    except (Failure, backup_folder.Unusable, backup_lock.Busy, OSError) as error:
        print(_one_line(error), file=sys.stderr)
        return 1
    return 0
