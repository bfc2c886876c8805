import os
import shutil
import subprocess

import pytest

from labslurm.phases.command_gates import _GATE, _RESTART_GATE, COMMANDS, closing, opening


@pytest.fixture
def prefix(tmp_path):
    """A build whose srun echoes, and whose controller answers once the file `up` exists."""
    (folder := tmp_path / "a build/bin").mkdir(parents=True)
    for command in COMMANDS:
        shutil.copy("/bin/echo", folder / command)
    (folder / "sinfo").write_text('#!/bin/sh\ntest -e "$(dirname "$0")/up"\n')
    (folder / "sinfo").chmod(0o755)
    return folder.parent


def close(prefix, gate=_GATE):
    for command in COMMANDS:
        subprocess.run(closing(str(prefix), command, gate), check=True)


def srun(prefix, **variables):
    """As on a host, it is called through a link that is older than the gate."""
    (link := prefix / "srun").symlink_to(prefix / "bin/srun")
    os.utime(link, (0, 0), follow_symlinks=False)
    return subprocess.Popen([link, "a  b", "$x"], env=variables, stdout=subprocess.PIPE, text=True)


def test_closed_twice_and_opened_twice_it_is_the_same_file(prefix):
    before = (prefix / "bin/srun").stat().st_ino
    close(prefix)
    close(prefix)
    assert srun(prefix).communicate(timeout=30)[0] == "a  b $x\n"
    for _ in range(2):
        subprocess.run(opening(str(prefix)), check=True)
    assert (prefix / "bin/srun").stat().st_ino == before


@pytest.mark.parametrize("ending", ["opened", "left behind"])
@pytest.mark.parametrize("gate", [_GATE, _RESTART_GATE], ids=["move", "restart"])
def test_a_jobs_step_waits(prefix, ending, gate):
    close(prefix, gate)
    (prefix / "bin/up").touch()
    step = srun(prefix, SLURM_JOB_ID="7")
    with pytest.raises(subprocess.TimeoutExpired):
        step.wait(0.3)
    if ending == "opened":
        subprocess.run(opening(str(prefix)), check=True)
    else:
        os.utime(prefix / "bin/srun", (0, 0))
    assert step.communicate(timeout=30)[0] == "a  b $x\n"


@pytest.mark.parametrize("gate", [_GATE, _RESTART_GATE], ids=["move", "restart"])
def test_a_step_survives_an_opening_between_the_kernels_look_and_its_interpreters(prefix, gate):
    close(prefix, gate)
    interpreter = (prefix / "bin/srun").read_text().splitlines()[0].removeprefix("#!").split(" ", 1)
    subprocess.run(opening(str(prefix)), check=True)
    step = [*interpreter, prefix / "bin/srun", "a  b"]
    assert subprocess.check_output(step, env={"SLURM_JOB_ID": "7"}, text=True, timeout=30) == "a  b\n"
