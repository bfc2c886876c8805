"""The steps of a cold upgrade. Each can be run again, and none deletes anything."""

import re
from collections.abc import Collection, Mapping

from labslurm import slurm
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.drains import StillBusy
from labslurm.errors import LabslurmError
from labslurm.polling import poll
from labslurm.slurm import database
from labslurm.slurm.first_start import slurmctld_under
from labslurm.transport.session import Session

_ON_DISCONNECT = "partitions"
# The folder may be a mount point or a link, so its contents move and it stays.
_MOVE_STATE = """
set -e; cd "$1"; mkdir -p "$2"
find . -mindepth 1 -maxdepth 1 ! -name 'before-*' ! -name lost+found -exec mv --backup=numbered -t "$2" {} +
"""
_MOVE_DATABASE = '[ ! -d "$1/data" ] || mv --backup=numbered --no-target-directory "$1/data" "$1/$2"'
_LIST_JOBS = """
set -eC; umask 077; rm -f "$1.partial"
sacct --allusers --allocations --parsable2 --starttime=1971-01-01 --endtime=now --duplicates \\
  --format=JobID,User,Account,Partition,Submit,Start,End,State,ExitCode,AllocTRES,NodeList,JobName >"$1.partial"
mv -T "$1.partial" "$1"
"""


def wait_for_empty_queue(ctx: Context, controller: Session, seconds: float) -> None:
    """Nodes stay in service, so that pending jobs run. However this run ends, the partitions open again."""
    listing = controller.check_output("sinfo", "--all", "--noheader", "--format=%R %a")
    names = sorted(set(re.findall(r"^(\S+) up$", listing, re.MULTILINE)))
    controller.on_disconnect(_ON_DISCONNECT, *(_set_partition(name, "UP") for name in names))
    for name in names:
        controller.check_output(*_set_partition(name, "DRAIN"))
    with ctx.report.phase("Waiting for the queue to empty") as phase:

        def empty() -> bool:
            jobs = slurm.read_state(controller).jobs
            phase.detail(f"{len(jobs)} left: {', '.join(map(str, jobs[:3]))}")
            return not jobs

        poll(empty, seconds, longest_pause=3)
        require_empty_queue(controller)


def require_empty_queue(controller: Session) -> None:
    if jobs := slurm.read_state(controller).jobs:
        raise StillBusy(
            "the queue is not empty, so Slurm stays as it was and takes new jobs again",
            "Run the same command again, later or with a longer --wait-limit; the build is kept. A job that is held, "
            "or can never start, must be cancelled.",
            [str(job) for job in jobs[:10]],
        )


def _set_partition(name: str, state: str) -> list[str]:
    return ["scontrol", "update", f"PartitionName={name}", f"State={state}"]


def next_job_id(controller: Session) -> int:
    found = re.search(r"^NEXT_JOB_ID += (\d+)", controller.check_output("scontrol", "show", "config"), re.MULTILINE)
    if found is None:
        raise LabslurmError(f"{controller.name}: slurmctld does not tell its next job id", "Run `labslurm doctor`.")
    return int(found[1])


def aside_name(series: str) -> str:
    return f"before-{series}"


def history_path(series: str) -> str:
    return f"{database.DATA_DIR}/jobs-{aside_name(series)}.txt"


def write_history(controller: Session, series: str) -> None:
    controller.check_output("sh", "-c", _LIST_JOBS, "sh", history_path(series), timeout=3600)


def clear(ctx: Context, record: Record, hosts: Collection[str], series: str) -> None:
    """The daemons are disabled too: after a reboot the old ones would write a new state. The roles enable them."""
    controller = ctx.pool[record.controller]
    controller.on_disconnect(_ON_DISCONNECT)
    _turn_off(controller, "slurmctld")
    ctx.pool.each(hosts, lambda session: _turn_off(session, "slurmd"))
    controller.check_output("sh", "-c", _MOVE_STATE, "sh", record.layout.state_dir, aside_name(series), timeout=600)
    # Also where accounting is off and has left its data, which it could not read if it were turned on again.
    if controller.run("test", "-d", database.DATA_DIR).ok:
        if record.config.accounting.enabled:
            for unit in database.UNITS:
                _turn_off(controller, unit)
        controller.check_output("sh", "-c", _MOVE_DATABASE, "sh", database.DATA_DIR, aside_name(series))


def _turn_off(session: Session, unit: str) -> None:
    if session.run("systemctl", "cat", f"{unit}.service").ok:
        session.check_output("systemctl", "disable", "--now", f"{unit}.service", timeout=400)


def first_start(controller: Session, record: Record, job_id: int, drains: Mapping[str, str]) -> None:
    """Run the new slurmctld with FirstJobId, so that its state has it and slurm.conf need not.

    With ids that started again at 1, new jobs would overwrite their owners' old slurm-N.out files.
    """
    text = f"Include {record.layout.config_dir}/slurm.conf\nFirstJobId={job_id}\n"
    # FirstJobId gets into the state only where there is a job state to load, which the first round leaves.
    for _ in range(2):
        with slurmctld_under(controller, record, text, "the new slurmctld does not start"):
            for reason in set(drains.values()):
                slurm.drain(controller, [name for name, why in drains.items() if why == reason], reason)
