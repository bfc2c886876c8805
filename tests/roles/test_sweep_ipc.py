"""Real files of a real user, against a /proc and a squeue that the test writes."""

import os
import runpy
import subprocess
import time

import pytest

from labslurm.catalog.bundle import ONHOST

OWNER = os.getuid() or 4321


class Node:
    def __init__(self, folder):
        self.shm, self.proc, self.squeue, self.mark = (folder / name for name in ("shm", "proc", "squeue", "mark"))
        self.shm.mkdir()
        self.proc.mkdir()
        self.mark.touch()
        os.utime(self.mark, (0, 0))
        self.queue("")
        self.script = runpy.run_path(str(ONHOST / "sweep_ipc.py"))["sweep"].__globals__
        self.script.update(FOLDERS=(self.shm,), PROC=self.proc, SQUEUE=str(self.squeue), FIRST_USER=OWNER)

    def queue(self, line):
        self.squeue.write_text(f"#!/bin/sh\n{line}\n")
        self.squeue.chmod(0o755)

    def leave(self, *names):
        for name in names:
            (self.shm / name).parent.mkdir(exist_ok=True)
            (self.shm / name).touch()
        for path in self.shm.rglob("*"):
            os.lchown(path, OWNER, -1)

    def process(self, pid, uid, **texts):
        folder = self.proc / str(pid)
        (folder / "fd").mkdir(parents=True)
        for name, text in {"status": f"Name:\tx\nUid:\t{uid}\t{uid}\t{uid}\t{uid}\n", **texts}.items():
            (folder / name).write_text(text)
        return folder

    def sweep(self):
        self.script["sweep"]("n", self.mark)
        return sorted(path.name for path in self.shm.iterdir())


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_what_a_user_with_no_work_here_has_left_goes_but_no_link_is_followed(node, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/thesis").touch()
    os.chown(tmp_path / "home/thesis", OWNER, -1)
    (node.shm / "link").symlink_to(tmp_path / "home")
    node.leave("data/set", "-delete", "new\nline")
    node.process(7, OWNER + 1)
    assert node.sweep() == []
    assert (tmp_path / "home/thesis").exists()


def test_a_process_of_the_owner_keeps_closed_files(node):
    node.leave("data/set")
    node.process(7, OWNER)
    assert node.sweep() == ["data"]


def test_so_does_a_job_between_its_steps(node):
    node.leave("data/set")
    node.queue(f"echo {OWNER}")
    assert node.sweep() == ["data"]


def test_nothing_goes_while_slurm_does_not_answer(node):
    node.leave("data/set")
    node.queue("exit 1")
    with pytest.raises(subprocess.SubprocessError):
        node.sweep()
    assert (node.shm / "data/set").exists()


def test_what_was_there_before_and_what_services_own_stays(node):
    node.leave("data/set")
    os.utime(node.mark, (time.time() + 60,) * 2)
    assert node.sweep() == ["data"]
    os.utime(node.mark, (0, 0))
    node.script["FIRST_USER"] = OWNER + 1
    assert node.sweep() == ["data"]


@pytest.mark.parametrize("trace", ["fd/3", "cwd", "cmdline", "environ", "maps", "mountinfo"])
def test_what_another_user_reads_stays(node, trace):
    node.leave("data/set", "dat")
    status = (node.shm / "data").stat()
    major, minor = os.major(status.st_dev), os.minor(status.st_dev)
    texts = {
        "cmdline": f"sh\0-c\0train --from {node.shm}/data --epochs 3\0",
        "environ": f"SETS={node.shm}/other:{node.shm}/data\0",
        "maps": f"7f00-7f01 rw-s 00000000 {major:02x}:{minor:02x} {status.st_ino}   /elsewhere (deleted)\n",
        "mountinfo": f"40 30 {major}:{minor} /data /mnt rw - tmpfs tmpfs rw\n",
    }
    process = node.process(7, OWNER + 1, **({trace: texts[trace]} if trace in texts else {}))
    if trace not in texts:
        (process / trace).symlink_to(node.shm / "data/set")
    assert node.sweep() == ["data"]


def test_of_a_user_who_is_always_there_only_the_dead_temporaries_of_libraries_go(node):
    kept = ["dataset", "nccl-inUse1", "psm_12345678", "torch_7_1_0"]
    node.leave(*kept, "torch_8_1_0", "nccl-a1B2c3", "sem.mp-ab_d1234")
    (node.process(7, OWNER) / "fd/3").symlink_to(node.shm / "nccl-inUse1")
    assert len(node.sweep()) == 7
    node.script["TEMPORARY_SECONDS"] = -1
    assert node.sweep() == kept


def test_system_v_objects_that_are_attached_or_a_services_are_spared(node):
    (node.proc / "sysvipc").mkdir()
    rows = f"0 1 0 {OWNER} 9\n0 2 1 {OWNER} 9\n0 3 0 0 9\n0 4 0 {OWNER} 1\n"
    (node.proc / "sysvipc/shm").write_text("key shmid nattch uid ctime\n" + rows)
    assert node.script["sysv_objects"](5) == [("shm", "1", OWNER)]
