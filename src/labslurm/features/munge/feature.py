"""How the munge key joins a run."""

from collections.abc import Iterator, Sequence

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.presence import members, powered_down
from labslurm.engine.slurmd_timeout import edited_files
from labslurm.phases.key_switch import check_away, read_launches, renew_master_key, stop_launches, switch_keys
from labslurm.phases.planning import Proposal
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task

ROTATION = "key_rotation"


class MungeFeature(Feature):
    name = "munge"

    def __init__(self) -> None:
        self._switched = False

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        previous, findings = situation.record, list[Finding]()
        if self._is_due(situation) and situation.slurm:
            away = previous.hosts.keys() - members(situation) - powered_down(situation)
            findings += check_away(previous, away, read_launches(ctx.pool[situation.controller]))
        return record.but(rotation=None), findings

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        if host == situation.controller and self._is_due(situation):
            yield Task(host, ROTATION, fault="a rotate-key was interrupted, and is finished first", stage="own")

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        situation, previous = proposal.situation, proposal.situation.record
        if stage != "begin" or not self._is_due(situation):
            return False
        controller = ctx.pool[situation.controller]
        if slurm.answers(controller) and not edited_files(controller, previous):
            woken = powered_down(situation) & ctx.pool.sessions.keys()
            present = [*members(situation), *woken]
            stop_launches(ctx, previous, present, keys_agree=False)
            switch_keys(ctx, previous, present)
        else:
            # slurmctld is not fit to be restarted yet. The munge role takes the key round, and all daemons restart.
            renew_master_key(controller, previous)
        self._switched = True
        return True

    def _is_due(self, situation: Situation) -> bool:
        return situation.record.rotation is not None and not self._switched
