"""A command as a list of phases. A phase is a function of the command's context, and has no undo of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from labslurm.engine.apply import apply_in_phase
from labslurm.engine.change import Change
from labslurm.engine.context import Context
from labslurm.engine.drains import StillBusy
from labslurm.engine.feature import Stage
from labslurm.errors import LabslurmError
from labslurm.transport.unexpected import unexpected_errors

Ctx = TypeVar("Ctx", bound=Context)
_TITLES = {"started": "Finishing on the hosts", "verified": "Turning on what needs tested nodes"}


@dataclass(frozen=True)
class Workflow(Generic[Ctx]):
    before: Sequence[Callable[[Ctx], None]]
    # These run only if there is work to do, and a failure among them goes to `on_failure`.
    change: Sequence[Callable[[Ctx], None]]
    after: Sequence[Callable[[Ctx], None]] = ()
    # It returns the error to report. By default the run stops, and the same command goes on from there.
    on_failure: Callable[[Ctx, LabslurmError], LabslurmError] = lambda _, error: error

    def run(self, ctx: Ctx) -> Ctx:
        for phase in self.before:
            phase(ctx)
        try:
            with unexpected_errors(ctx.pool.log):
                for phase in self.change if ctx.has_work else ():
                    phase(ctx)
        except StillBusy:
            raise
        except LabslurmError as error:
            raise self.on_failure(ctx, error) from None
        for phase in self.after:
            phase(ctx)
        return ctx


def features_at(stage: Stage) -> Callable[[Change], None]:
    def phase(ctx: Change) -> None:
        if stage in _TITLES:
            apply_in_phase(ctx, _TITLES[stage], [todo for todo in ctx.plan.todos if todo.task.stage == stage])
        for feature in ctx.features:
            feature.act(stage, ctx)

    return phase
