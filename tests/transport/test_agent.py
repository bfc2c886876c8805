import os
import subprocess
import sys
import threading

import pytest

from labslurm.agent import commands, disks, lock

HOLDER = """
import sys, time
from labslurm.agent import lock
lock.take(sys.argv[1], "ada", 0)
print(flush=True)
while True:
    time.sleep(0.02)
    if sys.argv[2] == "heard":
        lock.touch()
"""


@pytest.fixture
def hold(tmp_path):
    holders = []

    def start(state):
        holders.append(
            subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path / "lock", state], stdout=subprocess.PIPE)
        )
        holders[0].stdout.readline()
        return str(tmp_path / "lock"), holders[0]

    yield start
    lock.release()
    holders[0].kill()
    holders[0].communicate()


def test_the_lock_of_a_run_that_is_heard_from_stays_with_it(hold):
    path, holder = hold("heard")
    assert lock.take(path, "bob", 1) == {"holder": "ada", "alive": True}
    assert holder.poll() is None


def test_a_silent_run_is_waited_for_and_then_dismissed(hold):
    path, holder = hold("silent")
    assert lock.take(path, "bob", 0.1) == {"holder": "ada", "alive": False}
    os.utime(path, (0, 0))
    assert lock.take(path, "bob", 30) is None
    assert holder.wait() != 0
    lock.release()
    assert not os.path.exists(path)


@pytest.mark.parametrize(
    ("argv", "typed", "code", "stdout"),
    [
        (["cat"], "x" * 2**20, 0, "x" * 2**20),
        (["true"], "x" * 2**20, 0, ""),
        (["sh", "-c", "echo said; exit 3"], "", 3, "said\n"),
        (["no-such-program"], "", 127, ""),
    ],
    ids=["echoes", "does not read", "fails", "is missing"],
)
def test_a_command(argv, typed, code, stdout):
    result = commands.run(argv, stdin=typed)
    assert (result["code"], result["stdout"]) == (code, stdout)


@pytest.mark.parametrize("line", ["sleep 999", "exec >&- 2>&-; sleep 999"])
def test_a_command_that_hangs(line):
    assert commands.run(["sh", "-c", line], timeout=0.1)["code"] is None


def test_a_folder_that_hangs_is_named(monkeypatch):
    fixed = threading.Event()
    real = disks.shutil.disk_usage
    monkeypatch.setattr(disks.shutil, "disk_usage", lambda place: real("/") if place == "/" or fixed.wait() else None)
    monkeypatch.setattr(disks, "DISK_SECONDS", 0.5)
    with pytest.raises(TimeoutError, match="/opt has not answered"):
        disks.answering(["/", "/opt"])
    fixed.set()
