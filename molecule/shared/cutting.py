"""The ways to cut a command off, and what must hold afterwards. `cut_commands` has the commands and their phases."""

import ctypes
import signal
import subprocess
import time
from contextlib import contextmanager

from following import Followed
from lab import wait_until

from labslurm.sandbox import network, state

SIGNALS = {"SIGINT": (signal.SIGINT, 130), "SIGKILL": (signal.SIGKILL, -signal.SIGKILL)}
DROPS = ("node-drops", "controller-drops")
CUTS = (*SIGNALS, *DROPS)
ATTEMPTS = 5


@contextmanager
def unplugged(lab, host):
    """Its cable is pulled: nothing is refused or reset, and packets just vanish."""
    sandbox = state.load(lab.name)
    port = network.port_name(lab.name, sandbox.address(sandbox.host(host)))
    subprocess.run(["ip", "link", "set", port, "nomaster"], check=True)
    try:
        yield
    finally:
        subprocess.run(["ip", "link", "set", port, "master", network.bridge_name(lab.name)], check=True)
    # For a moment this machine's ARP still knows of no route there.
    wait_until(lambda: lab.on(host, "true", status=None) == "", 60)


def cut_and_finish(command, cuts):
    """Run a command once for each (phase, how) and cut it off there. Then finish it."""
    lab = command.lab
    command.arrange()
    for phase, how in cuts:
        command.clear_the_way(phase)
        run = _paused_in(command, phase)
        (_drop if how in DROPS else _signal)(command, run, how)
        print(f"{time.strftime('%X')} {lab.name}: {command.name} was cut in {phase} by {how}", flush=True)
        assert command.job_is_alive(), f"{how} in {phase} ended the job:\n{run.output}"
    command.clear_the_way()
    last = Followed(lab, *command.arguments)
    assert last.wait() == 0, last.output
    _require_known(command, last)
    assert "\npassed " in last.output, f"it ran no job:\n{last.output}"
    command.await_end()
    _require_tidy(command)
    before = _footprint(command)
    assert command.nothing_to_do in lab.labslurm(*command.one_more)
    assert _footprint(command) == before
    command.require_done()
    assert command.job_is_alive()
    assert command.job is None or lab.job_state(command.job) == "RUNNING"


def _paused_in(command, phase):
    """A short phase can be over before the cut. That is no case, so it is tried again."""
    for _ in range(ATTEMPTS):
        moment = command.moment(phase)
        run = Followed(command.lab, *command.arguments)
        caught = run.pause_in(phase, moment)
        if not caught or _unknown_phases(command, run):
            run.process.kill()
            run.wait()
        _require_known(command, run)
        if caught:
            return run
        assert "\nError: " not in run.output, run.output
    raise AssertionError(f"{phase} was over before it could be cut:\n{run.output}")


def _unknown_phases(command, run):
    """A download to the administrator's machine touches no host, and happens only once."""
    return {title for title in run.begun if title not in command.phases and not title.startswith("Fetching ")}


def _require_known(command, run):
    unknown = _unknown_phases(command, run)
    assert not unknown, f"add {unknown} to the phases of {command.name} in cut_commands.py:\n{run.output}"


def _signal(command, run, how):
    number, status = SIGNALS[how]
    # To the main thread, as for a process that runs. A frozen one would take it on any thread, and Python notice late.
    assert ctypes.CDLL(None).tgkill(run.process.pid, run.process.pid, number) == 0
    assert run.wait() == status, run.output


def _drop(command, run, how):
    host = command.node if how == "node-drops" else "control"
    with unplugged(command.lab, host):
        status = run.wait()
    if host == "busy" and command.job:
        _let_slurm_hear_from(command.lab, host)
    if status == 0:
        # A node that is gone before the plan is made counts as switched off, and the change goes on without it.
        assert f"{host} is behind" in run.output, run.output
        command.went_through()
    else:
        error = run.output.partition("\nError: ")[2]
        assert status == 1, run.output
        assert host in error, run.output
        assert any(word in error for word in ("connection", "unreachable", "it is away")), run.output


def _let_slurm_hear_from(lab, host):
    """Else a chain's outages add up to SlurmdTimeout, and Slurm ends the job. It pings its nodes every 100 s."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        shown = lab.on("control", f"scontrol show node {host}", status=None)
        if "NOT_RESPONDING" not in shown and "SlurmdStartTime=None" not in shown:
            return
        time.sleep(5)


def _require_tidy(command):
    lab = command.lab
    assert "labslurm-verify" not in lab.on("control", "scontrol show reservations; sinfo --all")
    wait_until(lambda: "labslurm-verify" not in lab.on("control", "squeue --all -o %j"))
    assert lab.on("control", "sinfo --all -hN -o %E | sort -u") == "none"
    for host in command.hosts:
        assert lab.on(host, "sudo dpkg --audit; systemctl list-units --all --no-legend 'labslurm-revive*'") == ""


def _footprint(command):
    files = "sudo find /etc/slurm /etc/munge /etc/hosts /var/lib/labslurm -type f -printf '%p %T@\\n' | sort"
    lab = command.lab
    return lab.inventory.read_text(), lab.daemon_starts(*command.hosts), [lab.on(host, files) for host in command.hosts]
