"""Runs on a host, and holds `user align` up once the files have their new numbers and the accounts their old ones."""

import fcntl
import sys
import time
from pathlib import Path

HOME = Path("/var/lib/labslurm")


def await_step(step):
    deadline, journal = time.monotonic() + 120, HOME / "align.json"
    while not (journal.exists() and f'"step": "{step}"' in journal.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.1)


HOME.mkdir()
with (HOME / "align-mode.json").open("a") as walks, Path("/etc/.pwd.lock").open("a") as accounts:
    fcntl.flock(walks, fcntl.LOCK_EX)
    print("ready")
    await_step("vacate")
    fcntl.lockf(accounts, fcntl.LOCK_EX)
    fcntl.flock(walks, fcntl.LOCK_UN)
    await_step("switch")
    print("stalled")
    sys.stdin.read()
