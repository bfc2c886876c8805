import pytest

from labslurm.cli import init
from labslurm.errors import InputError
from labslurm.render.starter import Answers


def typing(monkeypatch, *lines):
    left = list(lines)
    monkeypatch.setattr("typer.prompt", lambda *_, **__: left.pop(0))
    return left


def test_a_slip_costs_only_that_answer(monkeypatch):
    left = typing(monkeypatch, "a b", " head ", "gpu[1-", "gpu[1-2]", "-x", "ops", "my lab", "vision")
    assert init._ask(Answers("lab", "", ())) == Answers("vision", "head", ["gpu[1-2]"], user="ops")
    assert left == []


def test_a_wrong_flag_is_not_asked_about_for_ever(monkeypatch):
    typing(monkeypatch)
    with pytest.raises(InputError, match="jump host"):
        init._ask(Answers("lab", "", (), jump="a b"))
