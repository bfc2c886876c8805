"""How the munge key joins a run."""

from collections.abc import Iterator, Sequence

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.operations.key_switch import check_away, read_launches, renew_master_key, stop_launches, switch_keys
from labslurm.operations.part import Moment, Part
from labslurm.operations.presence import members, sleepers
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.operations.slurmd_timeout import edited_files
from labslurm.plan.intent import Intent
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote import slurm

ROTATION = "key_rotation"


class MungePart(Part):
    name = "munge"

    def __init__(self) -> None:
        self._switched = False

    def settle(
        self, run: Run, situation: Situation, intent: Intent, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        previous, findings = situation.record, list[Finding]()
        if self._is_due(situation) and situation.slurm:
            away = previous.hosts.keys() - members(situation) - sleepers(situation)
            findings += check_away(previous, away, read_launches(run.fleet[situation.controller]))
        return record.but(rotation=None), findings

    def steps(self, record: Record, situation: Situation, host: str) -> Iterator[Step]:
        if host == situation.controller and self._is_due(situation):
            yield Step(host, ROTATION, fault="a rotate-key was cut off, and is finished first", stage="own")

    def at(self, moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
        situation, previous = proposal.situation, proposal.situation.record
        if moment != "begin" or not self._is_due(situation):
            return False
        controller = run.fleet[situation.controller]
        if slurm.answers(controller) and not edited_files(controller, previous):
            woken = sleepers(situation) & run.fleet.sessions.keys()
            present = [*members(situation), *woken]
            stop_launches(run, previous, present, keys_agree=False)
            switch_keys(run, previous, present)
        else:
            # slurmctld is not fit to be restarted yet. The munge role takes the key round, and all daemons restart.
            renew_master_key(controller, previous)
        self._switched = True
        return True

    def _is_due(self, situation: Situation) -> bool:
        return situation.record.rotation is not None and not self._switched
