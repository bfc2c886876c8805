"""What `backup` and `restore` refuse before they reach a host."""

import os

import pytest

from labslurm.cli import backup as command
from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.errors import InputError


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv(command.VARIABLE, raising=False)
    monkeypatch.setattr(ClusterFlags, "load", lambda *_: None)
    monkeypatch.setattr(ClusterFlags, "run", lambda *_, **__: pytest.fail("it went on to connect"))
    (tmp_path / "short").write_text("hunter2\n")
    (tmp_path / "taken").write_text("last week's")
    return ClusterFlags()


@pytest.mark.parametrize(
    ("out", "file", "words"),
    [
        ("taken", None, "taken exists already"),
        ("nosuch/copy", None, "cannot write to"),
        ("copy", None, "no terminal"),
        ("copy", "short", "shorter than 12"),
        ("copy", "nosuch", "nosuch"),
        (None, "short", "for the copy that leaves"),
    ],
)
def test_backup(cluster, tmp_path, out, file, words):
    with pytest.raises(InputError, match=words):
        command.backup(cluster, out and tmp_path / out, file and tmp_path / file)
    assert (tmp_path / "taken").read_text() == "last week's"


def test_a_typed_passphrase_is_asked_for_twice(cluster, tmp_path, monkeypatch):
    typed = iter(["a long passphrase", "a long passprhase"])
    monkeypatch.setattr(command, "has_terminal", lambda: True)
    monkeypatch.setattr(command.getpass, "getpass", lambda _: next(typed))
    with pytest.raises(InputError, match="differ"):
        command.backup(cluster, tmp_path)


def test_no_child_inherits_the_passphrase(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv(command.VARIABLE, "short")
    with pytest.raises(InputError, match="shorter"):
        command.backup(cluster, tmp_path)
    assert command.VARIABLE not in os.environ


@pytest.mark.parametrize(("name", "words"), [("nosuch", "No such file"), ("taken", "no backup"), (".", "directory")])
def test_restore(cluster, name, words):
    with pytest.raises(InputError, match=words):
        command.restore(cluster, ChangeFlags(), name)
