"""slurmctld ends a waiting job that names a node which is gone. So such jobs are held, and get the new name after."""

from collections.abc import Mapping

from pydantic import BaseModel

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.cluster.record import Record
from labslurm.cluster.stored import Name, read_stored
from labslurm.engine.apply import clear_stamps
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.hostlist import expand, fold
from labslurm.plan.unfinished import RENAMING
from labslurm.transport.session import Session

NOTES = f"{paths.HOME}/renaming.json"
_WAITING = ("squeue", "--all", "--noheader", "--states=PENDING", "--format=%i|%n|%x|%Q")


class NamingJob(BaseModel):
    required: tuple[Name, ...]
    excluded: tuple[Name, ...]
    was_held: bool


class Notes(BaseModel):
    """Written before a job is touched, so that a run which is interrupted is finished by the next."""

    renamed: dict[Name, Name] = {}
    jobs: dict[Name, NamingJob] = {}
    drains: dict[Name, str] = {}  # a person's, by the old name


def hold_renamed_jobs(ctx: Change) -> None:
    if ctx.plan.renamed and slurm.answers(ctx.controller):
        _hold_jobs(ctx.controller, ctx.plan.renamed)


def release_renamed_jobs(ctx: Change) -> None:
    if ctx.plan.renamed or ctx.todos(RENAMING):
        _release_jobs(ctx, ctx.controller, ctx.record)


def jobs_naming(listing: str, names: Mapping[str, str]) -> dict[str, NamingJob]:
    jobs = {}
    for id, required, excluded, priority in (line.split("|") for line in listing.splitlines()):
        lists = [tuple(expand(text)) if text not in ("", "(null)") else () for text in (required, excluded)]
        if names.keys() & {*lists[0], *lists[1]}:
            jobs[id.partition("_[")[0]] = NamingJob(required=lists[0], excluded=lists[1], was_held=priority == "0")
    return jobs


def _read(controller: Session) -> Notes:
    content = controller.read(NOTES)
    return read_stored(Notes, Notes.model_validate_json(content).model_dump()) if content else Notes()


def _hold_jobs(controller: Session, renamed: Mapping[str, str]) -> None:
    earlier, jobs = _read(controller), jobs_naming(controller.check_output(*_WAITING), renamed)
    states = slurm.read_nodes(controller)
    drains = {name: states[name].reason for name in renamed if name in states and states[name].held_by_person}
    notes = Notes(renamed={**earlier.renamed, **renamed}, jobs=jobs | earlier.jobs, drains=drains | earlier.drains)
    controller.write(f"{paths.STAMPS}/{RENAMING}", b"")
    controller.write(NOTES, notes.model_dump_json().encode())
    for id, job in jobs.items():
        if not job.was_held:
            controller.check_output("scontrol", "hold", id)
        controller.check_output("scontrol", "update", f"JobId={id}", "ReqNodeList=", "ExcNodeList=")


def _release_jobs(ctx: Context, controller: Session, record: Record) -> None:
    notes = _read(controller)

    def today(name: str) -> str:
        return name if name in record.nodes else notes.renamed.get(name, name)

    for name, reason in notes.drains.items():
        slurm.drain(controller, [today(name)], reason)
    for id, job in notes.jobs.items():
        lists = {"ReqNodeList": job.required, "ExcNodeList": job.excluded}
        update = [f"{key}={fold(map(today, names))}" for key, names in lists.items() if names]
        if (output := controller.run("scontrol", "update", f"JobId={id}", *update)).ok:
            if not job.was_held:
                controller.run("scontrol", "release", id)
        elif controller.run("squeue", "--noheader", f"--jobs={id}").stdout.strip():
            why = "; ".join(output.last_lines(1))
            ctx.report.warn(f"job {id} stays held, as `scontrol update JobId={id} {' '.join(update)}` failed: {why}")
    controller.call("remove", paths=[NOTES])
    clear_stamps(controller, [RENAMING])
