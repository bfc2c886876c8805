"""These tests boot small sandboxes of their own, and need root."""

import os
from contextlib import suppress
from pathlib import Path

import pytest
from lab import Lab, wait_until


class Sandbox(Lab):
    def __init__(self, name):
        super().__init__(f"{name}-{os.getpid()}")

    def run(self, *arguments, **options):
        return self.sandbox(*arguments, **options)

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
        wait_until(condition, pause=0.01)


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
