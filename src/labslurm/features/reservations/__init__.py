"""What the reservations of `labslurm reserve` need on the controller."""

from collections.abc import Iterator

from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.feature import Feature
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section

ROLE, TIMER = "reservation_flags", "labslurm-reservations.timer"
_OFF = {f"{ROLE}_enabled": False}
_WATCHED = (
    "/usr/local/libexec/labslurm/reservation-flags",
    *(f"/etc/systemd/system/labslurm-reservations.{kind}" for kind in ("service", "timer")),
)


class ReservationsFeature(Feature):
    name = "reservations"
    roles = (Role(ROLE, off=_OFF),)

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterator[Section]:
        if config.scheduling.reservations:
            reason = "A job runs on to its own time limit when its reservation ends."
            yield Section("Reservations", {"ResvOverRun": "UNLIMITED"}, {"ResvOverRun": reason})

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if record.config.scheduling.reservations and host == record.controller:
            yield Task(host, ROLE, {}, watched=_WATCHED, enables=(TIMER,), service=TIMER)
        elif ROLE in situation.facts[host].stamped:
            yield Task(host, ROLE, _OFF, undoes=True)
