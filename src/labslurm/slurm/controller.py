"""The one way to stop, restart or reconfigure slurmctld. Each first checks that the queue would survive."""

import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from labslurm import slurm
from labslurm.catalog.paths import Layout
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.facts.vitals import conf_value
from labslurm.plan.conf_text import parse_slurm_conf
from labslurm.plan.safety import check_queue
from labslurm.polling import poll
from labslurm.slurm.registration import READY_SECONDS
from labslurm.transport.scripts import run_script
from labslurm.transport.session import Session

QUEUE_MB = 10
REVIVAL = "labslurm-revive-slurmctld"
REVIVAL_SECONDS = 150
_INCLUDE = re.compile(r"^[ \t]*include[ \t]+(\S+).*$", re.IGNORECASE | re.MULTILINE)
_DEEPEST_INCLUDE = 5


def require_safe_restart(controller: Session, renamed: Collection[str] = ()) -> None:
    """Judged by the file that slurmctld would load, whoever wrote it. `renamed` are nodes that it knows anew."""
    state = slurm.state_if_up(controller)
    running = controller.check_output("scontrol", "show", "config") if state else ""
    conf = read_conf(controller, conf_value(running, "SLURM_CONF") or f"{Layout().config_dir}/slurm.conf")
    if folder := conf_value(running or conf or "", "StateSaveLocation"):
        refuse_faults(check_room(controller, folder), f"slurmctld was left {'running' if state else 'as it is'}")
    if state and state.jobs and conf:
        loaded = parse_slurm_conf(conf)
        findings = check_queue(state, loaded.partitions.keys(), state.nodes.keys() - loaded.nodes.keys(), renamed)
        refuse_faults(findings, "slurmctld was left running")


def read_conf(controller: Session, path: str, depth: int = 0) -> str | None:
    """With the files that it includes. None unless all of them can be read."""
    content = controller.read(path) if depth <= _DEEPEST_INCLUDE else None
    if content is None:
        return None
    text = content.decode(errors="replace")
    folder = PurePosixPath(path).parent
    included = [read_conf(controller, str(folder / name), depth + 1) for name in _INCLUDE.findall(text)]
    return None if None in included else _INCLUDE.sub(lambda _: included.pop(0) or "", text)


def check_room(controller: Session, folder: str) -> Iterator[Finding]:
    """On a full disk slurmctld takes no batch job, and has its queue in memory alone, which a restart would lose."""
    free = controller.call("free_bytes", folders=[folder])[folder]
    if free is None or free < QUEUE_MB * 2**20:
        trouble = "hangs" if free is None else f"has {free // 2**20} MB free and needs {QUEUE_MB}"
        cause = f"slurmctld could not save its queue: {folder} {trouble}"
        yield Finding("disk-full", (controller.name,), cause, "Fix that, then run the same command again.")


def stop_controller(controller: Session, renamed: Collection[str] = ()) -> None:
    """If this run dies, its connection's end starts slurmctld again; if that dies too, the timer does."""
    require_safe_restart(controller, renamed)
    start = ["systemctl", "start", "slurmctld"]
    controller.on_disconnect("slurmctld", start, ["systemctl", "stop", f"{REVIVAL}.timer"])
    controller.run("systemctl", "stop", f"{REVIVAL}.timer")
    timer = (f"--unit={REVIVAL}", f"--on-active={REVIVAL_SECONDS}", "--timer-property=AccuracySec=1", "--collect")
    controller.check_output("systemd-run", *timer, *start)
    controller.on_disconnect("deaf-slurmctld", ["systemctl", "try-restart", "slurmctld"])
    pid = controller.check_output("systemctl", "show", "--value", "--property=MainPID", "slurmctld").strip()
    run_script(controller, "stop_accepting", int(pid) if pid.isdecimal() else 0, 30)
    controller.check_output("systemctl", "stop", "slurmctld", timeout=120)
    controller.on_disconnect("deaf-slurmctld")


def cancel_revival(controller: Session) -> None:
    controller.run("systemctl", "stop", f"{REVIVAL}.timer")
    controller.on_disconnect("slurmctld")


def start_controller(controller: Session) -> None:
    controller.run("systemctl", "start", "slurmctld", timeout=120)
    cancel_revival(controller)

    def up() -> bool:
        if slurm.unit_failed(controller, "slurmctld"):
            raise slurm.daemon_failure(controller, "slurmctld", "slurmctld does not start")
        return slurm.answers(controller)

    if not poll(up, READY_SECONDS):
        raise slurm.daemon_failure(controller, "slurmctld", f"slurmctld does not answer after {READY_SECONDS} s")


def restart_controller(controller: Session) -> None:
    stop_controller(controller)
    start_controller(controller)


def reconfigure_controller(controller: Session) -> None:
    require_safe_restart(controller)
    if not controller.run("scontrol", "reconfigure", timeout=120).ok:
        raise slurm.daemon_failure(controller, "slurmctld", "slurmctld did not take the new settings")
