"""Sessions against a stand-in for ssh, which speaks the protocol and runs nothing."""

import subprocess
import sys
import threading

import pytest

from labslurm.agent import commands, disconnect
from labslurm.inventory.model import Connection, Host
from labslurm.transport import session as sessions
from labslurm.transport.log import RunLog
from labslurm.transport.pool import ConnectionPool

SSH = """
import json, os, sys, time
def say(**message):
    print(json.dumps(message), flush=True)
print("labslurm-ready", flush=True)
sys.stdin.readline()
say(id=0, result={"python": "python3", "hostname": "h", "arguments": ["root", ""]})
while "deaf" in sys.argv and not os.path.exists(sys.argv[0] + ".hears"):
    time.sleep(0.01)
for line in sys.stdin:
    if line.strip():
        request = json.loads(line)
        # It answers only once it has heard three more heartbeats.
        for _ in range(3 if request["action"] == "now" else 0):
            sys.stdin.readline()
        say(id=request["id"], result=["`umount /x` did not end"] if "cleanups" in request["action"] else None)
say(gone=["`systemctl start slurmctld` failed: masked"])
"""


@pytest.fixture
def connected(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(sessions, "HEARTBEAT_SECONDS", 0.01)
    ssh = tmp_path / "ssh"
    ssh.write_text(f"#!{sys.executable}\n{SSH}")
    ssh.chmod(0o755)

    def connect(pool, *names):
        for name in names:
            pool.connect([Host(name, Connection(name, ssh_executable=str(ssh)))])
        assert not pool.failures

    return connect


def test_a_host_that_stops_reading_does_not_silence_the_heartbeat_of_the_others(connected, tmp_path):
    with ConnectionPool(RunLog("test"), 2) as pool:
        connected(pool, "deaf", "well")
        # With its pipe full, the next heartbeat to that host blocks.
        filling = threading.Thread(target=lambda: [pool["deaf"]._send(b"\n" * 4096) for _ in range(64)])
        filling.start()
        try:
            assert [pool["well"].call("now", 30) for _ in range(5)] == [None] * 5
        finally:
            (tmp_path / "ssh.hears").touch()
            filling.join()


def test_failed_cleanups_of_this_run_and_of_an_earlier_one_are_told(connected):
    notes = []
    with ConnectionPool(RunLog("test"), 2, notes.append) as pool:
        connected(pool, "a")
        pool.lock("a", "/lock", "me")
    assert [note.partition(". Run")[0] for note in notes] == [
        "Warning: a: an earlier run could not clean up: `umount /x` did not end",
        "Warning: a: this run could not clean up: `systemctl start slurmctld` failed: masked",
    ]


def test_a_host_keeps_what_failed_for_the_next_run_and_goes_on_with_the_rest(tmp_path, monkeypatch):
    results = {
        "start": {"code": 1, "stdout": "", "stderr": "Unit is\nmasked.\n"},
        "hang": {"code": None, "stdout": "", "stderr": ""},
        "stop": {"code": 5, "stdout": "", "stderr": "Failed to stop x.service: Unit x.service not loaded.\n"},
    }
    ran = []
    monkeypatch.setattr(commands, "run", lambda argv: ran.append(argv[0]) or results.get(argv[0], results["stop"]))
    monkeypatch.setattr(disconnect, "FAILURES", str(tmp_path / "failures"))
    monkeypatch.setattr(disconnect, "_on_disconnect", {"x": [["start", "a b"], ["hang"], ["stop"]]})
    monkeypatch.setattr(disconnect, "_end_role_processes", lambda _: None)
    failures = ["`start 'a b'` failed: Unit is masked.", "`hang` did not end"]
    assert disconnect.leave("mark") == failures
    assert ran == ["start", "hang", "stop", "logger", "logger"]
    assert [disconnect.take_failures(), disconnect.take_failures()] == [failures, []]


@pytest.mark.parametrize("named", ["sudo", "own"])
def test_the_named_sudo_is_used_and_speaks_english(tmp_path, named):
    for name, line in {"id": "echo 1000", **{it: f'echo "{it} $LC_ALL $LANGUAGE"' for it in ("sudo", "own")}}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{line}\n")
        (tmp_path / name).chmod(0o755)
    script = sessions._start_script(Connection("a", become_exe=named))
    environment = {"PATH": str(tmp_path), "LANG": "ja_JP.UTF-8", "LANGUAGE": "ja"}
    assert subprocess.check_output(["/bin/sh", "-c", script], env=environment, text=True).split() == [named, "C.UTF-8"]
