"""The open connections of one run."""

import contextlib
import os
import random
import resource
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

from labslurm.errors import LabslurmError
from labslurm.facts.text import harmless
from labslurm.inventory.model import Host
from labslurm.onhost import backup_lock, roll_state
from labslurm.transport.log import RunLog
from labslurm.transport.openssh import ConnectError
from labslurm.transport.run_folder import new_run_folder
from labslurm.transport.session import Session

Item = TypeVar("Item")
Result = TypeVar("Result")
TIDY_SECONDS = 330
LOCK_SECONDS = 8
BACKUP_SECONDS = 1800
# What takes the lock on the controller by itself, and is waited for.
_OWN_HOLDERS = {backup_lock.HOLDER: "labslurm-backup", roll_state.LOCK_HOLDER: roll_state.CONTROLLER_UNIT}


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> list[Result]:
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(work, items))
    finally:
        # No waiting on Ctrl-C or a failure: closing the connections ends what is in flight.
        pool.shutdown(wait=False, cancel_futures=True)


class ConnectionPool:
    """Sessions by the name that Slurm knows a host by, or by its inventory name until that is known."""

    def __init__(self, log: RunLog, forks: int, note: Callable[[str], None] = lambda _: None) -> None:
        self.log, self.forks, self._note = log, forks, note
        self.run_id = secrets.token_hex(8)
        self.sessions: dict[str, Session] = {}
        self.failures: dict[str, ConnectError] = {}
        self._lock_holder: Session | None = None
        self._closing = threading.Event()
        self.folder, self._folder_lock = new_run_folder()

    def __enter__(self) -> Self:
        with contextlib.suppress(ValueError, OSError):
            most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65536), most))
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        others = [session for session in self.sessions.values() if session is not self._lock_holder]
        try:
            # The lock goes last, once the other hosts have come to rest.
            for group in (others, [self._lock_holder] if self._lock_holder else []):
                for session in group:
                    session.hang_up()
                for session in group:
                    session.wait_closed(TIDY_SECONDS)
                    self._report_cleanups(session, "this run", session.failed_cleanups)
        finally:
            shutil.rmtree(self.folder, ignore_errors=True)
            os.close(self._folder_lock)

    def __getitem__(self, name: str) -> Session:
        self.check()
        return self.sessions[name]

    def check(self) -> None:
        """A run that has lost the lock does nothing more."""
        if self.stopped():
            if self._lock_holder and self._lock_holder.given_up:
                raise self._lock_holder.given_up
            raise LabslurmError(
                "the connection to the controller was lost, and the lock with it",
                "Once it is back, run the same command again.",
            )

    @property
    def locked(self) -> bool:
        return self._lock_holder is not None

    def stopped(self) -> bool:
        return self._closing.is_set() or (self._lock_holder is not None and not self._lock_holder.alive)

    def connect(self, hosts: Iterable[Host], done: Callable[[], None] = lambda: None) -> None:
        def connect_one(host: Host) -> None:
            try:
                self.sessions[host.name] = self._open(host)
            except ConnectError as failure:
                self.failures[host.name] = failure
            done()

        in_parallel(connect_one, hosts, self.forks)

    def _open(self, host: Host, retries: int = 2) -> Session:
        try:
            socket = self.folder / secrets.token_hex(6)
            return Session(host.name, host.connection, socket, f"LABSLURM_RUN={self.run_id}", self.log)
        except ConnectError as failure:
            # A jump host drops some logins when many come at once. That does not mean that a host is off.
            if not retries or not any("kex_exchange_identification" in line for line in failure.evidence):
                raise
        time.sleep(random.uniform(0.2, 1))
        return self._open(host, retries - 1)

    def rename(self, old: str, new: str) -> None:
        self.sessions[new] = self.sessions.pop(old)
        self.sessions[new].name = new

    def lock(self, controller: str, path: str, holder: str) -> None:
        """The controller's lock is the cluster's. The others' show that no earlier run is still at work there."""

        def lock_if_there(session: Session) -> None:
            with contextlib.suppress(ConnectError):
                self._take_lock(session, path, holder)

        self._take_lock(self[controller], path, holder)
        self._lock_holder = self[controller]
        self.each(self.sessions.keys() - {controller}, lock_if_there)

    def _take_lock(self, session: Session, path: str, holder: str) -> None:
        began, told = time.monotonic(), False
        deadline = began + TIDY_SECONDS
        while other := session.call("lock", path=path, holder=holder, patience=LOCK_SECONDS):
            if unit := _OWN_HOLDERS.get(other["holder"]):
                if time.monotonic() > began + BACKUP_SECONDS:
                    raise LabslurmError(
                        f"{session.name}: {other['holder']} has not ended in {BACKUP_SECONDS // 60} minutes",
                        f"Wait for it, or give it up with `systemctl stop {unit}` there.",
                    )
                if not told:
                    self._note(f"{session.name}: waiting for {other['holder']}")
                    told = True
                continue
            if other["alive"]:
                raise LabslurmError(
                    f"{session.name}: the cluster is being changed by {other['holder']}", "Wait for that run to end."
                )
            if time.monotonic() > deadline:
                raise LabslurmError(
                    f"{session.name}: the interrupted run of {other['holder']} is still there after {TIDY_SECONDS} s",
                    f"Look on it for a hung mount or disk. The last line of {path} is the process that waits.",
                )
            if not told:
                self._note(
                    f"{session.name}: waiting for the run of {other['holder']}, which was interrupted, to tidy up"
                )
                told = True
        # A run whose connection broke could not be told.
        self._report_cleanups(session, "an earlier run", map(str, session.call("take_failed_cleanups")))

    def each(self, names: Iterable[str], work: Callable[[Session], Result], at_once: bool = False) -> dict[str, Result]:
        names = list(names)
        workers = max(self.forks, len(names)) if at_once else self.forks
        return dict(zip(names, in_parallel(lambda name: work(self[name]), names, workers), strict=True))

    def _report_cleanups(self, session: Session, whose: str, failures: Iterable[str]) -> None:
        for failure in failures:
            text = f"{session.name}: {whose} could not clean up: {harmless(failure)}"
            self.log.write(text)
            self._note(f"Warning: {text}. Run that command there, then `labslurm doctor`.")
