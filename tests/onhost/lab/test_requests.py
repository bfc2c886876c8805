import json
import shlex
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from labslurm.onhost.lab import site, snapshot, ssh_server, submit
from labslurm.onhost.lab.cli import asking, terminal
from labslurm.onhost.lab.cli.main import main
from labslurm.onhost.lab.errors import UsageError
from labslurm.onhost.lab.nodes import Partition
from labslurm.onhost.lab.request import Request, parse_time, slurm_options
from labslurm.onhost.lab.site import Site

SIZES = {"rtx4090": 24564, "rtxa6000": 49140, "a100_80gb": 81920, "a10": 23028}
CARDS = {"a": {"rtx4090": 4}, "b": {"rtxa6000": 2}, "c": {"a100_80gb": 1}, "d": {"a10": 1, "rtxa6000": 3}}
SITE = Site(gpu_memory_mb={name: {it: SIZES[it] for it in cards} for name, cards in CARDS.items()})
WORDS = st.lists(st.text(st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=8), max_size=4)


@pytest.fixture(scope="module")
def now(make):
    partition = Partition("main", is_default=True, max_seconds=7200)
    return make.snapshot([make.node(name, cards) for name, cards in CARDS.items()], partitions=[partition])


@pytest.mark.parametrize(
    ("asked", "options"),
    [
        ({}, "--gres=gpu:1"),
        ({"gpus": "0", "cpus": "8", "memory": "1.5G"}, "--cpus-per-task=8 --mem=1536M"),
        ({"gpus": "a6000:2", "time": "1h30m"}, "--gres=gpu:rtxa6000:2 --time=1:30:00"),
        ({"gpus": "4090"}, "--gres=gpu:rtx4090:1"),
        ({"gpus": "A100"}, "--gres=gpu:a100_80gb:1"),
        ({"gpus": "a10"}, "--gres=gpu:a10:1"),
        ({"gpu_memory": "20G"}, "--gres=gpu:1"),
        ({"gpu_memory": "24GB"}, "--gres=gpu:1 --exclude=d"),
        ({"gpu_memory": "40G"}, "--gres=gpu:1 --exclude=a,d"),
        ({"gpu_memory": "40G", "gpus": "3"}, "--gres=gpu:rtxa6000:3"),
        ({"gpu_memory": "80G"}, "--gres=gpu:a100_80gb:1"),
        ({"gpu_memory": "40G", "node": "d"}, "--gres=gpu:rtxa6000:1 --nodelist=d"),
    ],
)
def test_a_request_becomes_slurms_options(now, asked, options):
    assert " ".join(slurm_options(Request(**asked), now, SITE)) == options


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"gpus": "5"}, "the most is 4"),
        ({"gpus": "h100"}, "no GPU of the type h100"),
        ({"gpus": "rtx"}, "rtx4090 or rtxa6000"),
        ({"gpus": "a:b"}, "not a number of cards"),
        ({"gpu_memory": "40"}, "not a size"),
        ({"gpu_memory": "100G"}, "the largest has 80 GB"),
        ({"gpus": "4090", "gpu_memory": "40G"}, "the largest has 24 GB"),
        ({"time": "0"}, "not a time"),
        ({"time": "soon"}, "not a time"),
        ({"cpus": "-1"}, "not a number of CPUs"),
        ({"node": "e"}, "no node called e"),
    ],
)
def test_what_no_node_could_give_is_refused(now, asked, cause):
    with pytest.raises(UsageError, match=cause):
        slurm_options(Request(**asked), now, SITE)


def test_the_default_time_keeps_to_the_partitions_limit(now):
    assert slurm_options(Request(), now, SITE, 8 * 3600)[-1] == "--time=2:00:00"


@pytest.mark.parametrize(
    ("asked", "options"),
    [
        ({}, "--gres=gpu:1 --time=1:00:00 --partition=gpu"),
        ({"gpus": "0"}, "--time=8:00:00"),
        ({"node": "c"}, "--time=8:00:00 --nodelist=c"),
        ({"gpus": "a10"}, "--gres=gpu:a10:1 --time=8:00:00 --partition=vision"),
    ],
)
def test_a_partition_is_named_where_the_default_one_has_no_such_cards(make, asked, options):
    nodes = [
        make.node("c"),
        make.node("a", {"t4": 1}, partitions=("gpu",)),
        make.node("b", {"a10": 1}, partitions=("vision",)),
    ]
    partitions = [
        Partition("main", is_default=True),
        Partition("vision", groups=("v",)),
        Partition("gpu", "UP", False, 3600),
    ]
    now = make.snapshot(nodes, partitions=partitions)
    assert " ".join(slurm_options(Request(**asked), now, Site(), 8 * 3600)) == options


def test_a_cluster_without_cards_runs_a_job_without(make):
    assert slurm_options(Request(), make.snapshot([make.node("cpu")]), Site()) == []


@pytest.mark.parametrize(
    ("text", "minutes"),
    [
        ("90", 90),
        ("10:30", 11),
        ("2:00:00", 120),
        ("1-2", 1560),
        ("1-0:30", 1470),
        ("1.5h", 90),
        ("45min", 45),
        ("1d12h", 2160),
    ],
)
def test_a_time_means_what_it_does_to_slurm(text, minutes):
    assert parse_time("--time", text) == 60 * minutes


@given(WORDS)
def test_the_line_that_is_shown_runs_the_program_with_the_words_as_typed(now, words):
    program = [sys.executable, "-ISc", "import json, sys; print(json.dumps(sys.argv[1:]))", "--", *words]
    submitted = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshot, "take", lambda *_, **__: now)
        patch.setattr(site, "load", lambda: SITE)
        patch.setattr(submit, "sbatch", lambda command: submitted.append(command) or "7")
        assert main(["run", "--", *program]) == 0
    [command] = submitted
    assert shlex.split(terminal.command_line(command)) == command
    assert json.loads(subprocess.run(["sh", "-c", command[-1]], capture_output=True).stdout) == ["--", *words]


@pytest.mark.parametrize("line", ["run", "run -- 'python train.py'", "run --name ../x true", "code --idle never"])
def test_bad_input_is_refused_before_slurm_is_asked(line, capsys):
    assert main(shlex.split(line)) == 2
    assert "Next: " in capsys.readouterr().err


def test_a_terminal_obeys_nothing_in_a_jobs_name(capsys):
    terminal.say("é\x1b[2J\n\x9b\u202e")
    assert capsys.readouterr().out == "é?[2J???\n"


@pytest.mark.parametrize(
    ("connection", "way"),
    [("192.0.2.1 5 192.0.2.9 22", "@192.0.2.9"), ("::1 5 2001:db8::9 2222", "-p 2222 @2001:db8::9")],
)
def test_the_way_to_the_login_host_is_the_one_that_the_user_came_by(monkeypatch, connection, way):
    monkeypatch.setenv("SSH_CONNECTION", connection)
    assert " ".join(asking.way_here("")) == way.replace("@", f"{terminal.user_name()}@")


def test_no_variable_becomes_a_setting_of_the_jobs_sshd():
    environment = {"CUDA_VISIBLE_DEVICES": "0,1", "A": "b c", "SSH_TTY": "x", "B": "\nPermitTunnel yes", "C": '" D="'}
    assert ssh_server.config("/f", environment).endswith('\nSetEnv "CUDA_VISIBLE_DEVICES=0,1" "A=b c"\n')
