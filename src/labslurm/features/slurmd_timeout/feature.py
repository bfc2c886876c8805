"""How a SlurmdTimeout that was left off joins a run."""

from collections.abc import Iterator, Sequence

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.slurmd_timeout import STAMP, restore_timeout
from labslurm.phases.planning import Proposal
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task


class SlurmdTimeoutFeature(Feature):
    name = "slurmd_timeout"

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        return record, list(self.diagnose(ctx, situation))

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if host == situation.controller and _left_off(situation) and not _waited_for(situation):
            fault = "a run that was interrupted left SlurmdTimeout at 0"
            yield Task(host, STAMP, fault=fault, stage="own", undoes=True)

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        if stage == "started" and any(todo.task.role == STAMP for todo in proposal.plan.todos):
            record = proposal.target.record
            with ctx.report.phase("Putting SlurmdTimeout back"):
                restore_timeout(ctx.pool[record.controller], record)
        return False

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        if _left_off(situation) and (names := _waited_for(situation)):
            yield Finding(
                "slurmd-timeout-off",
                names,
                "it has jobs and may have missed a change, so SlurmdTimeout stays 0 and no dead node is noticed",
                "Run `labslurm install` when it is back. If it is dead, set it to State=DOWN with scontrol first.",
                severity="warning",
            )


def _left_off(situation: Situation) -> bool:
    controller = situation.facts.get(situation.controller)
    return controller is not None and STAMP in controller.stamped


def _waited_for(situation: Situation) -> tuple[str, ...]:
    """The nodes that this run cannot bring up to date, and whose jobs the timeout could kill."""
    away = [name for name in situation.record.nodes if name not in situation.facts]
    return tuple(name for name in away if situation.slurm is None or situation.slurm.jobs_on([name]))
