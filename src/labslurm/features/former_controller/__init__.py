"""A job keeps the controller's address from when it began. So the former controller passes on what it is sent."""

from collections.abc import Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.apply import clear_stamps
from labslurm.engine.change import Change, Validated
from labslurm.engine.feature import Feature, at
from labslurm.plan.restarts import loaded_name
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Port, Requirement, Task

ROLE, UNIT = "former_controller", "labslurm-former-controller"
_OFF = {f"{ROLE}_successor": ""}
_FIELDS = ("JobArrayID", "UserName", "State", "BatchFlag", "SubmitTime", "StartTime")
_JOBS = ("env", "SLURM_TIME_FORMAT=%s", "squeue", "-ah", "--Format", ",".join(f"{name}:|" for name in _FIELDS))


class FormerControllerFeature(Feature):
    name = ROLE
    roles = (Role(ROLE, off=_OFF),)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        findings = []
        for name in (
            ctx.options.remove & situation.facts.keys() & record.former_controllers.keys() if situation.slurm else ()
        ):
            if jobs := jobs_from_before(
                ctx.pool[record.controller].check_output(*_JOBS), record.former_controllers[name]
            ):
                cause = "jobs that began while it was the controller still report to it"
                findings.append(Finding("former-controller-needed", (name,), cause, "Wait for them.", jobs[:10]))
        staying = {name: at for name, at in record.former_controllers.items() if name in record.hosts}
        return record.but(former_controllers=staying), findings

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        if host in record.former_controllers:
            yield from map(Port, _ports(record))
            variables = {f"{ROLE}_successor": record.hosts[record.controller].address, f"{ROLE}_ports": _ports(record)}
            watched = tuple(f"/etc/systemd/system/{UNIT}.{kind}" for kind in ("socket", "service"))
            socket = f"{UNIT}.socket"
            # Not before slurmctld listens: Slurm's commands try a refused connection again, but not a dropped one.
            yield Task(host, ROLE, variables, watched=watched, enables=(socket,), service=socket, stage="started")
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    @at("started")
    def forget_slurmctld(self, ctx: Change) -> None:
        relieved = [todo.task.host for todo in ctx.todos(ROLE) if not todo.task.undoes]
        ctx.pool.each(relieved, lambda session: clear_stamps(session, ["slurmctld", loaded_name("slurmctld")]))


def jobs_from_before(listing: str, moved_at: int) -> tuple[str, ...]:
    """Those that ran then, and those whose `srun` or `salloc` was waiting."""

    def is_older(state: str, batch: str, submitted: str, started: str) -> bool:
        began = submitted if batch == "0" else "" if state == "PENDING" else started
        return began.isdecimal() and int(began) <= moved_at

    rows = [line.split("|") for line in listing.splitlines()]
    return tuple(f"job {row[0]} of {row[1]}" for row in rows if is_older(*row[2:6]))


def _ports(record: Record) -> list[int]:
    first, last = record.ports(record.controller)[0]
    return list(range(first, last + 1))
