"""The two halves of a power-off: the node's last look for users, and the controller's wait for its answer."""

import itertools
import json
import runpy
import subprocess
from types import SimpleNamespace

import pytest

from labslurm.catalog.bundle import ONHOST

LEAVE, READY = "labslurm-may-power-off", "labslurm-ready-to-power-off"


def load(path):
    """The program's own namespace, with a clock that never waits."""
    names = runpy.run_path(str(ONHOST / path))["main"].__globals__
    clock = itertools.count()
    names["time"] = SimpleNamespace(monotonic=lambda: next(clock), time=lambda: 0, sleep=lambda _: None)
    return names


class Host:
    """Slurm's view of a node that is powering down, and the commands that were run."""

    def __init__(self, extra="", inhibitors=(), answer=None):
        self.extra, self.inhibitors, self.answer, self.ran = extra, inhibitors, answer, []

    def run(self, *argv, **_):
        self.ran.append(" ".join(argv))
        if argv[0] == "busctl":
            return json.dumps({"type": "a(ssssuu)", "data": [self.inhibitors]})
        if argv[-1].startswith("Extra="):
            self.extra = argv[-1].removeprefix("Extra=")
            self.extra = self.answer if self.extra == LEAVE and self.answer is not None else self.extra
        return f"NodeName=a\n   State=IDLE+POWERING_DOWN\n   Extra={self.extra}\n" if "show" in argv else ""


@pytest.fixture
def idle(tmp_path):
    names = load("idle.py")
    names.update(LAST_USE=tmp_path / "use", AS_IF_BOOTED=tmp_path / "booted", INHIBITORS=tmp_path / "inhibit")
    names.update(dict.fromkeys(("someones_process", "serves_files", "gpu_process"), lambda: None))
    return names


@pytest.mark.parametrize("by_itself", [True, False])
@pytest.mark.parametrize(
    ("process", "inhibitor", "goes"),
    [
        (None, None, True),
        ("process 7 (tmux) of uid 1000", None, False),
        (None, ("shutdown:sleep:idle", "block"), False),
        (None, ("shutdown", "block-weak"), False),
        (None, ("shutdown", "delay"), True),
        (None, ("handle-power-key:sleep", "block"), True),
    ],
)
def test_the_last_look_decides_on_either_path(idle, by_itself, process, inhibitor, goes):
    host = Host(LEAVE, [[inhibitor[0], "rsync", "a backup", inhibitor[1], 0, 7]] if inhibitor else [])
    idle.update(run=host.run, someones_process=lambda: process)
    idle["main"]("a", 60, by_itself)
    assert ("systemctl poweroff" in host.ran) == (goes and by_itself)
    assert host.extra == (READY if goes and not by_itself else "")
    assert ("scontrol update NodeName=a State=RESUME" in host.ran) == (not goes)


def test_a_node_that_has_answered_waits_for_its_power_to_go(idle):
    host = Host(READY)
    idle["run"] = host.run
    idle["main"]("a", 60, False)
    assert not any("update" in line for line in host.ran)


def test_an_inhibitor_counts_even_if_logind_is_silent(idle):
    def silent(*argv):
        raise subprocess.TimeoutExpired(argv, 60)

    idle["run"] = silent
    assert idle["inhibitor"]() is None
    idle["INHIBITORS"].mkdir()
    (idle["INHIBITORS"] / "1").touch()
    assert idle["inhibitor"]()


def switch(host):
    names = load("power.py")
    names["run"] = host.run
    settings = {"nodes": {"a": {"address": "192.0.2.2"}}, "commands": {"off": "cut"}, "shutdown_seconds": 60}
    return names["Switch"]("a", settings, "")


@pytest.mark.parametrize(("answer", "cut"), [(READY, True), ("", False)])
def test_the_administrator_s_command_waits_for_the_node_s_answer(answer, cut):
    host = Host(answer=answer)
    switch(host).off()
    assert ("sh -c cut" in host.ran) == cut


def test_a_silent_node_is_left_on_whatever_it_said_last_time():
    host = Host(READY)
    with pytest.raises(Exception, match="left on"):
        switch(host).off()
    assert ("sh -c cut" in host.ran, host.extra) == (False, "")
