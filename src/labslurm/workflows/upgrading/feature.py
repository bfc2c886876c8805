"""How an upgrade joins a run, and how one that was interrupted keeps other changes out."""

from collections.abc import Iterator, Sequence

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.cluster.upgrades import PART, Switch, Underway, Upgrades, upgrades_of, with_upgrades
from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.gather import save_record
from labslurm.engine.slurmd_timeout import restore_timeout, write_override
from labslurm.phases.backup import take_backup
from labslurm.phases.planning import Proposal
from labslurm.plan.options import ChangeOptions
from labslurm.plan.service import BEHIND, CHANGING
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.slurm import database
from labslurm.transport.session import Session
from labslurm.workflows.upgrading import cold, preflight

CONVERSION_SECONDS = 12 * 3600


class UpgradeFeature(Feature):
    name = PART
    _underway: Underway | None = None

    def validate(
        self, ctx: Context, situation: Situation, options: ChangeOptions, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        switch = options.switch
        if switch is None:
            return record, list(_unfinished(situation))
        self._underway = self._underway or upgrades_of(situation.record).underway
        findings = [] if self._underway else list(_preflight(ctx, situation, record, switch))
        # This is saved with the generation that the switch makes, and so ends the upgrade.
        return with_upgrades(
            record, Upgrades(earlier=switch.old, generation=record.generations[-1].number + 1)
        ), findings

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        yield from _unfinished(situation)
        if situation.controller in situation.facts and not upgrades_of(situation.record).underway:
            yield from _lacking_json(ctx.pool[situation.controller], situation.record)

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        switch, record = options.switch, proposal.target.record
        if switch is None:
            return False
        if stage == "prepared" and switch.cold and not self._underway:
            cold.wait_for_empty_queue(ctx, ctx.pool[record.controller], options.wait_seconds)
        elif stage == "switching":
            self._before_switch(ctx, switch, proposal)
        elif stage == "configured" and self._underway:
            if record.config.accounting.enabled:
                _await_conversion(ctx, record)
            if self._underway.cold and self._underway.done == "clearing":
                self._first_start(ctx, switch, proposal, self._underway)
        elif stage == "started":
            restore_timeout(ctx.pool[record.controller], record)
        return False

    def _before_switch(self, ctx: Context, switch: Switch, proposal: Proposal) -> None:
        before = proposal.situation.record.but(build=switch.old)
        controller = ctx.pool[before.controller]
        if self._underway is None:
            backup = take_backup(ctx, before, f"upgrade to {switch.new.version}")
            ctx.report.note(f"The backup is {backup} on {before.controller}.")
            if switch.crosses_series:
                self._note(ctx, switch, proposal, _beginning(ctx, before, switch, backup))
        elif not switch.cold and before.config.accounting.enabled and not slurm.unit_failed(controller, "slurmdbd"):
            _await_conversion(ctx, before)  # Its role would restart it in the middle.
        if not switch.cold:
            write_override(controller, before)
        elif self._underway and self._underway.done == "backup":
            with ctx.report.phase("Setting the old state aside"):
                cold.clear(ctx, before, before.nodes.keys() & proposal.situation.facts.keys(), switch.new.series)
            self._note(ctx, switch, proposal, self._underway.model_copy(update={"done": "clearing"}))

    def _first_start(self, ctx: Context, switch: Switch, proposal: Proposal, underway: Underway) -> None:
        record = proposal.target.record
        ours = {name: CHANGING if name in proposal.situation.facts else BEHIND for name in record.nodes}
        drains = {name: underway.drains.get(name, reason) for name, reason in ours.items()}
        with ctx.report.phase("Carrying over job ids and drains"):
            cold.first_start(ctx.pool[record.controller], record, underway.next_job_id, drains)
        self._note(ctx, switch, proposal, underway.model_copy(update={"done": "first start"}))

    def _note(self, ctx: Context, switch: Switch, proposal: Proposal, underway: Underway) -> None:
        before = proposal.situation.record.but(build=switch.old)
        upgrades = upgrades_of(before).model_copy(update={"underway": underway})
        save_record(ctx, before.controller, with_upgrades(before, upgrades))
        self._underway = underway


def _preflight(ctx: Context, situation: Situation, record: Record, switch: Switch) -> Iterator[Finding]:
    if vulnerabilities := switch.lost_fixes:
        cause = f"the new build lacks the fixes for {', '.join(vulnerabilities)}, which the present one has"
        yield Finding("fixes-lost", (), cause, "Give accounts only to people you trust.", severity="warning")
    if not switch.crosses_series:
        return
    if situation.slurm is None:
        remedy = "Bring it back first: run `labslurm install`, with the old version in labslurm.yml or none."
        yield Finding("controller-down", (situation.controller,), "slurmctld does not answer", remedy)
    yield from preflight.check_other_database(ctx.pool[situation.controller], record, switch)
    if not switch.cold:
        yield from preflight.check_stragglers(ctx, situation, switch)


def _beginning(ctx: Context, record: Record, switch: Switch, backup: str) -> Underway:
    if not switch.cold:
        return Underway(build=switch.new, backup=backup, cold=False)
    controller, series = ctx.pool[record.controller], switch.new.series
    if record.config.accounting.enabled:
        cold.write_history(controller, series)
        ctx.report.note(f"The table of earlier jobs is {cold.history_path(series)} on {record.controller}.")
    cold.require_empty_queue(controller)
    drains = {name: node.reason for name, node in slurm.read_nodes(controller).items() if node.held_by_person}
    return Underway(build=switch.new, backup=backup, cold=True, next_job_id=cold.next_job_id(controller), drains=drains)


def _await_conversion(ctx: Context, record: Record) -> None:
    """slurmdbd answers only once it has converted its tables, which takes long where there are many jobs."""
    controller = ctx.pool[record.controller]
    with ctx.report.phase("Waiting for slurmdbd to bring its database up to date"):
        poll(
            lambda: slurm.unit_failed(controller, "slurmdbd") or database.read_rules(controller), CONVERSION_SECONDS, 5
        )


def _unfinished(situation: Situation) -> Iterator[Finding]:
    if underway := upgrades_of(situation.record).underway:
        yield Finding(
            "upgrade-unfinished",
            tuple(situation.record.hosts),
            f"the upgrade to Slurm {underway.build.version} was interrupted, or failed",
            "Run `labslurm upgrade --yes`, which finishes it.",
            (f"The backup from before it is {underway.backup} on the controller.",),
        )


def _lacking_json(controller: Session, record: Record) -> Iterator[Finding]:
    """An earlier build has the plugin only if the host that compiled it happened to have json-c."""
    plugins = controller.run("ls", f"{record.prefix}/lib/slurm")
    if plugins.ok and "serializer_json.so" not in plugins.stdout.split():
        yield Finding(
            "build-lacks-json",
            (),
            f"this build of Slurm {record.chosen_build.version} cannot give `squeue --json` or `sinfo --json`",
            "If you need them, run `labslurm upgrade`. It rebuilds the same series, and jobs run on.",
            severity="warning",
        )
