from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from labslurm.engine import login_guard
from labslurm.errors import LabslurmError
from labslurm.transport.openssh import ConnectError

RUN = SimpleNamespace(pool=SimpleNamespace(folder=Path("run"), log=None))
HOST = SimpleNamespace(name="a", user="admin", connection=None)


def answering(monkeypatch, *answers):
    connect = Mock(side_effect=answers)
    monkeypatch.setattr(login_guard, "Session", connect)
    monkeypatch.setattr(login_guard, "time", SimpleNamespace(monotonic=lambda: connect.call_count * 5, sleep=Mock()))
    return connect


def test_an_sshd_that_is_reloading_is_no_lockout(monkeypatch):
    session = Mock()
    answering(monkeypatch, ConnectError("unreachable", "refused", ""), session)
    login_guard.log_in_afresh(RUN, HOST)
    session.hang_up.assert_called_once()


@pytest.mark.parametrize(("kind", "tries"), [("unreachable", 4), ("denied", 1)])
def test_a_dead_sshd_and_a_refused_key_are(monkeypatch, kind, tries):
    connect = answering(monkeypatch, *[ConnectError(kind, "no", "")] * 10)
    with pytest.raises(LabslurmError, match="a fresh login as admin fails"):
        login_guard.log_in_afresh(RUN, HOST)
    assert connect.call_count == tries
