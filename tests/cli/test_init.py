import pytest
import yaml

from labslurm.cli import init
from labslurm.errors import InputError
from labslurm.render.starter import Answers, starter_config


def typing(monkeypatch, *lines):
    left = list(lines)
    monkeypatch.setattr("typer.prompt", lambda *_, **__: left.pop(0))
    return left


def test_a_slip_costs_only_that_answer(monkeypatch):
    left = typing(monkeypatch, "a b", " head ", "gpu[1-", "gpu[1-2]", "-x", "ops", "my lab", "vision", "22.5", "22.05")
    answers = init._ask(Answers("lab", "", ()))
    assert answers == Answers("vision", "head", ["gpu[1-2]"], user="ops", slurm_version="22.05")
    assert yaml.safe_load(starter_config(answers)) == {
        "cluster": "vision",
        "scheduling": {"default_time": "1d", "max_time": "7d"},
        "slurm": {"version": "22.05"},
    }
    assert left == []


def test_a_wrong_flag_is_not_asked_about_for_ever(monkeypatch):
    typing(monkeypatch)
    with pytest.raises(InputError, match="jump host"):
        init._ask(Answers("lab", "", (), jump="a b"))
