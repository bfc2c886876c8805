"""The administrator's side."""

import copy
import hashlib
import io
import json
import sys
import tarfile
import time
from functools import cache, partial

import pytest
import typer.main
import yaml

from labslurm.cli import app
from labslurm.engine import apply, encryption
from labslurm.transport import pool

from .machine import Machine
from .slurm import Job
from .transport import MemorySession, World

CARDS = {"head": [], "a": ["NVIDIA GeForce RTX 3090"] * 2, "b": ["Tesla T4"], "new": ["Tesla T4"]}
# Building it takes longer than most commands do here.
command_of = cache(typer.main.get_command)
INVENTORY = "[controller]\nhead\n\n[compute]\na\nb\n"


class Lab:
    """An administrator's folder, and the hosts that it reaches."""

    def __init__(self, folder, patch):
        self.folder, self.patch = folder, patch
        self.world = World({it: Machine(it, f"192.0.2.{n}", list(CARDS[it])) for n, it in enumerate(CARDS, 1)})
        (folder / "hosts.ini").write_text(INVENTORY)
        self.configure()
        patch.chdir(folder)
        patch.setattr(encryption.encrypt, "__defaults__", (4,))
        (folder / "phrase").write_text("a long passphrase")
        for variable in ("XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"):
            patch.setenv(variable, str(folder / "home"))
        patch.setattr(pool, "Session", lambda *arguments: MemorySession(self.world, *arguments))
        patch.setattr(apply, "run_roles", lambda _, work, *__: self.world.run_roles(work))
        patch.setattr(time, "sleep", lambda seconds: self.world.sleep(seconds))
        patch.setattr(time, "monotonic", lambda: self.world.now)
        patch.setattr(typer.main, "get_command", command_of)
        patch.setattr(sys, "stdin", io.StringIO())

    def configure(self, version="26.05.5", settings=(), **more):
        meta = tarfile.TarInfo("slurm/META")
        meta.size = len(text := f"Version: {version}\n".encode())
        with tarfile.open(self.folder / "slurm.tar", "w") as archive:
            archive.addfile(meta, io.BytesIO(text))
        source = {"path": "slurm.tar", "sha256": hashlib.sha256((self.folder / "slurm.tar").read_bytes()).hexdigest()}
        config = {"slurm": {"source": source, "settings": dict(settings)}, **more}
        (self.folder / "labslurm.yml").write_text(yaml.safe_dump(config))

    def run(self, line, status=0):
        """Return all that it prints."""
        self.patch.setattr(sys, "argv", ["labslurm", *line.split()])
        self.patch.setattr(sys, "stdout", printed := io.StringIO())
        self.patch.setattr(sys, "stderr", progress := io.StringIO())
        with pytest.raises(SystemExit) as end:
            app.run()
        self.stdout, said = printed.getvalue(), progress.getvalue() + printed.getvalue()
        assert status in (None, end.value.code), progress.getvalue()
        return said

    def json(self, line, status=0):
        self.run(f"{line} --json", status)
        return json.loads(self.stdout)

    def start_job(self, node, seconds=10**6):
        self.world.slurm.jobs.append(job := Job(node, self.world.now + seconds))
        return job

    def wipe(self, name):
        self.world.hosts[name] = Machine(name, self.world.hosts[name].address, list(CARDS[name]))

    def snapshot(self):
        """Return a function that comes back to this moment."""
        files = {name: (self.folder / name).read_bytes() for name in ("hosts.ini", "labslurm.yml")}
        return partial(self._restore, copy.deepcopy(self.world), files)

    def _restore(self, world, files):
        self.world = copy.deepcopy(world)
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
