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
from in_memory.machine import MUNGE_KEY, Machine
from in_memory.slurm import CONF, Job
from in_memory.transport import MemorySession, World

from labslurm.cli import app
from labslurm.engine import apply, encryption
from labslurm.transport import pool

CARDS = {"head": [], "a": ["NVIDIA GeForce RTX 3090"] * 2, "b": ["Tesla T4"], "new": ["Tesla T4"]}
# Building it takes longer than most commands do here.
command_of = cache(typer.main.get_command)
INVENTORY = "[controller]\nhead\n\n[compute]\na\nb\n"
SHAPE = "CPUs=16 Boards=1 SocketsPerBoard=1 CoresPerSocket=16 ThreadsPerCore=1 RealMemory=60000"
OLD_CONF = f"""ClusterName=old
SlurmctldHost=head
SlurmUser=slurm
StateSaveLocation=/var/spool/slurmctld
SlurmdSpoolDir=/var/spool/slurmd
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
GresTypes=gpu
MaxArraySize=77
NodeName=a {SHAPE} Gres=gpu:rtx3090:2
NodeName=b {SHAPE} Gres=gpu:t4:1
PartitionName=main Nodes=a,b Default=YES
"""
OLD_GRES = "NodeName=a Name=gpu Type=rtx3090 File=/dev/nvidia[0-1]\nNodeName=b Name=gpu Type=t4 File=/dev/nvidia0\n"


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


@pytest.fixture
def bare(tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        yield Lab(tmp_path, patch)


@pytest.fixture
def lab(bare):
    bare.run("install")
    return bare


@pytest.fixture
def by_hand(bare):
    """A cluster that labslurm did not install."""
    for name in ("head", "a", "b"):
        host = bare.world.hosts[name]
        host.files |= {CONF: OLD_CONF.encode(), "/etc/slurm/gres.conf": OLD_GRES.encode(), "/usr/sbin/slurmd": b""}
        host.files[MUNGE_KEY] = host.loaded_key = b"old key"
        host.prefix, host.active = "/usr", {"munge", "slurmctld" if name == "head" else "slurmd"}
    bare.world.slurm.conf, bare.world.slurm.starts = OLD_CONF, {"a": 1, "b": 1}
    return bare
