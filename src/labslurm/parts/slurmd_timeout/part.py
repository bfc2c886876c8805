"""How a SlurmdTimeout that was left off joins a run."""

from collections.abc import Iterator, Sequence

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.operations.part import Moment, Part
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.operations.slurmd_timeout import STAMP, restore_timeout
from labslurm.plan.intent import Intent
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step


class SlurmdTimeoutPart(Part):
    name = "slurmd_timeout"

    def settle(
        self, run: Run, situation: Situation, intent: Intent, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        return record, list(self.diagnose(run, situation))

    def steps(self, record: Record, situation: Situation, host: str) -> Iterator[Step]:
        if host == situation.controller and _left_off(situation) and not _waited_for(situation):
            fault = "a run that was cut off left SlurmdTimeout at 0"
            yield Step(host, STAMP, fault=fault, stage="own", undoes=True)

    def at(self, moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
        if moment == "started" and any(todo.step.role == STAMP for todo in proposal.plan.todos):
            record = proposal.target.record
            with run.report.phase("Putting SlurmdTimeout back"):
                restore_timeout(run.fleet[record.controller], record)
        return False

    def diagnose(self, run: Run, situation: Situation) -> Iterator[Finding]:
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
