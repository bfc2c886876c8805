"""What the wrappers add to a job, and all that they must leave alone."""

import io
import os
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.onhost.teams import options, route, submission
from labslurm.onhost.teams.settings import Settings, Team

SETTINGS = Settings(
    ["main"],
    60,
    False,
    {
        "vision": Team([], "g", ["a"], ["vision", "main"], [], None, None),
        "class": Team([], "h", [], ["main"], ["rtx3090", "t4"], None, None),
    },
)
OWN = "--partition=vision,main"


@pytest.fixture(autouse=True)
def _no_slurm_variables(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SALLOC_"))]:
        monkeypatch.delenv(name)


def added(line):
    command, *words = shlex.split(line)
    answers = [shlex.split(it)[2:] for it in submission.shell_lines(command, words, SETTINGS)]
    return " ".join(word for answer in answers for word in answer if word not in words)


@pytest.mark.parametrize(
    ("command", "line", "values", "rest"),
    [
        ("srun", "-pmain -G 2 python --gpus 4", {"partition": "main", "gpus": "2"}, "python --gpus 4"),
        ("srun", "--part x --pty bash -p y", {"partition": "x", "pty": ""}, "bash -p y"),
        ("srun", "-lvp x -I5 -W 3 true", {"l": "", "v": "", "partition": "x", "I": "", "W": "3"}, "true"),
        ("sbatch", "-W --wait job.sh", {"W": "", "wait": ""}, "job.sh"),
        ("sbatch", "--exclusive --gres=gpu:1 -- -job", {"exclusive": "", "gres": "gpu:1"}, "-- -job"),
        ("srun", "--of-tomorrow 3 python --gpus 4", {"of-tomorrow": ""}, "3 python --gpus 4"),
    ],
)
def test_options(command, line, values, rest):
    found = options.parse(command, words := line.split())
    assert (found.values, words[found.end :]) == (values, rest.split())


@pytest.mark.parametrize(
    ("line", "more"),
    [
        ("srun -A vision true", OWN),
        ("salloc --account=VISION", OWN),
        ("sbatch -A vision --wrap true", OWN),
        ("srun -A users true", ""),
        ("srun -A vision -p spare true", ""),
        ("srun -A vision --jobid 7 true", ""),
        ("srun -A vision a : -n1 b", ""),
        ("sbatch -A vision --help", ""),
        ("sbatch -A vision --time", ""),
        ("sbatch -A vision missing.sh", ""),
        ("srun -A class --gres gpu python --gpus 2", "--gres=gpu:rtx3090:1"),
        ("srun -A class --gres=gpu:2,tmp:5 true", "--gres=gpu:rtx3090:2,tmp:5"),
        ("srun -A class --gres=shard:2 true", "--gres=shard:rtx3090:2"),
        ("srun -A class -G2 --gpus-per-node=1 true", "--gpus=rtx3090:2 --gpus-per-node=rtx3090:1"),
        ("srun -A class --tres-per-task=cpu=2,gres/gpu=1 true", "--tres-per-task=cpu=2,gres/gpu:rtx3090=1"),
        ("srun -A class --gres=gpu:t4 true", ""),
        ("srun -A class --gres=gpu:0 true", ""),
        ("srun -A class --gres=gpu:1 --qos=labslurm-verify true", ""),
    ],
)
def test_what_is_added(line, more):
    assert added(line) == more


@pytest.mark.parametrize(
    ("head", "more"),
    [
        ("#SBATCH -A vision  # -p main", OWN),
        ("#SBATCH -A vision\n\n# why\n#SBATCH --partition 'spare'", ""),
        ("#SBATCH -A vision\n#PBS -q spare", ""),
        ("#SBATCH -A vision\ntrue\n#SBATCH -p spare", OWN),
        ("#SBATCH -A vision\n#SBATCH hetjob\n#SBATCH -n1", ""),
        ("#SBATCH -A vision -J it's", ""),
        ("#SBATCH -A class --gpus=2", "--gpus=rtx3090:2"),
    ],
)
def test_a_script_has_its_say(tmp_path, head, more):
    (tmp_path / "job.sh").write_text(f"#!/bin/sh\n{head}\n")
    assert added("sbatch job.sh") == more


def test_a_variable_has_its_say_and_a_step_is_no_job(monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "spare")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert added("sbatch -A vision --wrap true") == added("srun -A vision true") == ""


@pytest.mark.parametrize(
    ("asked", "account", "why"),
    [
        ({"gres": "gpu:a100:1"}, "class", "may use only rtx3090 and t4 cards, and this job asks for a100"),
        ({"gpus": "4090:1"}, "class", "asks for 4090"),
        ({"partition": "vision"}, "class", "--partition=spare"),
        ({"partition": "vision,main", "gpus": "t4:1"}, "class", None),
        ({"partition": "vision", "gres": "gpu:a100:1"}, "vision", None),
    ],
)
def test_explanations(asked, account, why):
    assert [why in line for line in route.explanations(asked, account, SETTINGS)] == [True] * bool(why)


_BYTES = st.binary(max_size=20).map(lambda it: it.replace(b"\0", b"'$(`"))


@given(name=_BYTES, body=_BYTES)
def test_any_argument_and_any_piped_script_come_through_the_shell_as_they_were(name, body):
    words, script = ["-A", "vision", "-J", os.fsdecode(name)], b"#!/bin/sh\ntrue\n" + body + b"\n"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(script)))
        code = "\n".join(submission.shell_lines("sbatch", words, SETTINGS))
    done = subprocess.run(["bash", "-pc", 'eval "$0"; printf "%s\\0" "$@"; cat', code], capture_output=True, check=True)
    assert done.stdout.split(b"\0") == [*map(os.fsencode, [*words, OWN]), script]
