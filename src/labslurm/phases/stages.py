"""Giving the features their turn."""

from collections.abc import Callable

from labslurm.engine.apply import apply_in_phase
from labslurm.engine.change import Change
from labslurm.engine.feature import Stage

_TITLES = {"started": "Finishing on the hosts", "verified": "Turning on what needs tested nodes"}


def features_at(stage: Stage) -> Callable[[Change], None]:
    def phase(ctx: Change) -> None:
        if stage in _TITLES:
            apply_in_phase(ctx, _TITLES[stage], [todo for todo in ctx.plan.todos if todo.task.stage == stage])
        for feature in ctx.features:
            feature.act(stage, ctx)

    return phase
