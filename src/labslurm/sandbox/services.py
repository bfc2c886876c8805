"""A sandbox's background processes: transient units under systemd, plain cgroups elsewhere."""

import subprocess
import sys
from pathlib import Path

from labslurm.sandbox import cgroups
from labslurm.sandbox.system import SYSTEM_PATH, run


def label(sandbox: str, *parts: str) -> str:
    return ".".join(["labslurm-sandbox", sandbox, *parts])


def start(service: str, module: str, arguments: list[str], log: Path) -> None:
    """Run one of this package's modules until it ends or `remove` is called."""
    remove(service)
    # -B: root must leave no bytecode in a user's virtual environment.
    command = [sys.executable, "-B", "-P", "-m", module, *arguments]
    environment = {"PATH": SYSTEM_PATH, "PYTHONPATH": str(Path(__file__).parents[2])}
    log.write_text("")
    if _systemd_is_init():
        properties = ["Delegate=yes", "TasksMax=infinity", "OOMPolicy=continue", f"StandardOutput=append:{log}"]
        run(
            *("systemd-run", "--quiet", "--collect", "--service-type=exec", f"--unit={service}.service"),
            *(f"--property={setting}" for setting in properties),
            *(f"--setenv={variable}={value}" for variable, value in environment.items()),
            *command,
        )
        return
    # Children of our own cgroups, so that limits placed on the caller hold for the sandbox too.
    groups = cgroups.create(cgroups.own(), service)
    with log.open("a") as output:
        subprocess.Popen(
            command,
            env=environment,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            # The child shares the sandbox's lock until it execs, so `down` never sees it outside its cgroup.
            preexec_fn=lambda: cgroups.join(groups),
        )


def processes(service: str) -> set[int]:
    return cgroups.processes(cgroups.find(service))


def remove(prefix: str) -> None:
    """Kill the service with this label, or all those whose labels continue it."""
    cgroups.destroy(cgroups.find(prefix))
    if _systemd_is_init():
        run("systemctl", "stop", f"{prefix}.*")
        cgroups.destroy(cgroups.find(prefix))


def _systemd_is_init() -> bool:
    return Path("/run/systemd/system").is_dir()
