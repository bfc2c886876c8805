"""These tests boot small sandboxes of their own, and need root."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest


class Sandbox:
    """One sandbox, driven through the command line as a user would."""

    def __init__(self, name):
        self.name = f"{name}-{os.getpid()}"
        self.folder = Path("/var/lib/labslurm-sandbox", self.name)

    def spawn(self, *arguments, **variables):
        return subprocess.Popen(
            [sys.executable, "-c", "from labslurm.cli.main import main; main()", "sandbox", *arguments],
            env={**os.environ, "LABSLURM_SANDBOX": self.name, **variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self, *arguments, status=0, **variables):
        process = self.spawn(*arguments, **variables)
        output, _ = process.communicate(timeout=600)
        assert status in (None, process.returncode), output
        return output.strip()

    def on(self, host, line, status=0):
        return self.run("ssh", host, "--", line, status=status)

    def hosts(self):
        return {host["name"]: host for host in json.loads(self.run("list", "--json"))}

    def processes(self):
        """Each process in one of the sandbox's cgroups, with its name."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                alive = "\nState:\tZ" not in (process / "status").read_text()
                if alive and f"labslurm-sandbox.{self.name}." in (process / "cgroup").read_text():
                    found[int(process.name)] = (process / "comm").read_text().strip()
        return found

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)


def _sandbox(name):
    sandbox = Sandbox(name)
    yield sandbox
    sandbox.run("down")


@pytest.fixture
def fresh():
    """A sandbox that is not up yet."""
    yield from _sandbox("test-fresh")


@pytest.fixture(scope="module")
def lab():
    """A controller and `gpu`, with two cards, as if user 4242 had started them through sudo."""
    for sandbox in _sandbox("test-lab"):
        sandbox.run("up", "--host", "gpu:rtx3090,rtx3090", SUDO_UID="4242", SUDO_GID="4242")
        yield sandbox
