"""Running slurmctld with SlurmdTimeout=0, so that a node that is cut off for a while loses no job.

slurm.conf is left alone: a systemd drop-in has slurmctld read a file that includes it and overrides that one key. So
this outlasts a new slurm.conf, a restart, a reboot and the run itself, and no plan takes it for a hand edit. A stamp
says that it may be in force, and the next change that ends with healthy daemons puts the timeout back.
"""

from pathlib import PurePosixPath

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.engine.apply import clear_stamps
from labslurm.errors import LabslurmError
from labslurm.plan.tasks import config_paths
from labslurm.plan.unfinished import NO_TIMEOUT
from labslurm.slurm.controller import restart_controller
from labslurm.slurm.registration import answering, await_registration
from labslurm.transport.session import Session

DROP_IN = "/etc/systemd/system/slurmctld.service.d/labslurm-no-timeout.conf"
_NOTICE = "# Written by labslurm for the length of a change. If that was cut off, run it again.\n"


def edited_files(controller: Session, record: Record) -> list[str]:
    return [path for path, text in config_paths(record).items() if controller.read(path) != text.encode()]


def require_unedited(controller: Session, record: Record) -> None:
    """A restart would load a hand edit, which could cost jobs."""
    if edited := edited_files(controller, record):
        raise LabslurmError(
            f"{controller.name}: {edited[0]} is not as the last change left it",
            "Run `labslurm install` first, then this again.",
        )


def override_path(record: Record) -> str:
    # Slurm looks for gres.conf and the others beside the file that it is given.
    return f"{record.layout.config_dir}/{paths.NO_TIMEOUT_CONF}"


def write_override(controller: Session, record: Record) -> None:
    """It takes effect when slurmctld next starts."""
    settings = f"Include {record.layout.config_dir}/slurm.conf\nSlurmdTimeout=0\nDebugFlags=NO_CONF_HASH\n"
    unit = f"[Service]\nEnvironment=SLURM_CONF={override_path(record)}\n"
    controller.write(f"{paths.STAMPS}/{NO_TIMEOUT}", b"")
    controller.check_output("install", "-d", str(PurePosixPath(DROP_IN).parent))
    for path, text in ((override_path(record), settings), (DROP_IN, unit)):
        if controller.read(path) != (_NOTICE + text).encode():
            controller.write(path, (_NOTICE + text).encode())
        controller.check_output("chmod", "644", path)
    controller.check_output("systemctl", "daemon-reload", timeout=120)


def withdraw_override(controller: Session) -> None:
    """It takes effect when slurmctld next starts, and `restore_timeout` then only tidies up."""
    if controller.read(DROP_IN) is not None:
        controller.call("remove", paths=[DROP_IN])
        controller.run("rmdir", str(PurePosixPath(DROP_IN).parent))
    controller.check_output("systemctl", "daemon-reload", timeout=120)


def restore_timeout(controller: Session, record: Record) -> None:
    if controller.read(f"{paths.STAMPS}/{NO_TIMEOUT}") is None:
        return
    withdraw_override(controller)
    if _runs_with_override(controller, record):
        before = slurm.read_nodes(controller).values() if slurm.answers(controller) else ()
        restart_controller(controller)
        await_registration(controller, answering(before))
    controller.call("remove", paths=[override_path(record)])
    clear_stamps(controller, [NO_TIMEOUT])


def _runs_with_override(controller: Session, record: Record) -> bool:
    pid = controller.check_output("systemctl", "show", "--value", "--property=MainPID", "slurmctld").strip()
    return override_path(record).encode() in (controller.read(f"/proc/{pid}/environ") or b"")
