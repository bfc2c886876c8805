import threading

import pytest

from labslurm.errors import LabslurmError
from labslurm.transport.log import RunLog
from labslurm.transport.unexpected import unexpected_errors


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    return RunLog("install")


def interrupted_while_unlocked():
    with (lock := threading.Lock()):
        lock.release()
        raise KeyboardInterrupt


def test_ctrl_c_that_breaks_a_lock_is_still_ctrl_c(log):
    with pytest.raises(KeyboardInterrupt), unexpected_errors(log):
        interrupted_while_unlocked()
    assert "release unlocked lock" in log.path.read_text()


def test_the_same_error_by_itself_is_internal(log):
    with pytest.raises(LabslurmError) as raised, unexpected_errors(log):
        threading.Lock().release()
    assert raised.value.cause == "internal error: RuntimeError: release unlocked lock"
