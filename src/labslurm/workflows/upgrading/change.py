"""The phases that an upgrade adds to a change."""

from collections.abc import Iterator
from dataclasses import dataclass

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.cluster.upgrades import Switch, Underway, Upgrades, upgrades_of, with_upgrades
from labslurm.engine.change import Change, Validated
from labslurm.engine.contact import save_record
from labslurm.engine.context import Context
from labslurm.engine.slurmd_timeout import restore_timeout, write_override
from labslurm.phases.backup import take_backup
from labslurm.plan.service import BEHIND, CHANGING
from labslurm.plan.situation import Situation
from labslurm.polling import poll
from labslurm.slurm import database
from labslurm.workflows.upgrading import cold, preflight

CONVERSION_SECONDS = 12 * 3600


@dataclass(kw_only=True)
class Upgrade(Change):
    switch: Switch
    underway: Underway | None

    @property
    def before(self) -> Record:
        return self.situation.record.but(build=self.switch.old)

    def validate(self, situation: Situation, record: Record) -> Validated:
        findings = () if self.underway else _preflight(self, situation, record, self.switch)
        # This is saved with the generation that the switch makes, and so ends the upgrade.
        upgrades = Upgrades(earlier=self.switch.old, generation=record.generations[-1].number + 1)
        return with_upgrades(record, upgrades), findings

    def note_progress(self, underway: Underway) -> None:
        upgrades = upgrades_of(self.before).model_copy(update={"underway": underway})
        save_record(self, self.contact.controller, with_upgrades(self.before, upgrades))
        self.underway = underway


def empty_the_queue(ctx: Upgrade) -> None:
    if ctx.switch.cold and not ctx.underway:
        cold.wait_for_empty_queue(ctx, ctx.controller, ctx.options.wait_seconds)


def back_up(ctx: Upgrade) -> None:
    before, switch = ctx.before, ctx.switch
    if ctx.underway is None:
        backup = take_backup(ctx, before, f"upgrade to {switch.new.version}")
        ctx.report.note(f"The backup is {backup} on {before.controller}.")
        if switch.crosses_series:
            ctx.note_progress(_beginning(ctx, before, switch, backup))
    elif not switch.cold and before.config.accounting.enabled and not slurm.unit_failed(ctx.controller, "slurmdbd"):
        _await_conversion(ctx, before)  # Its role would restart it in the middle.


def make_way(ctx: Upgrade) -> None:
    if not ctx.switch.cold:
        write_override(ctx.controller, ctx.before)
    elif ctx.underway and ctx.underway.done == "backup":
        with ctx.report.phase("Setting the old state aside"):
            cold.clear(ctx, ctx.before, ctx.before.nodes.keys() & ctx.situation.facts.keys(), ctx.switch.new.series)
        ctx.note_progress(ctx.underway.model_copy(update={"done": "clearing"}))


def convert_state(ctx: Upgrade) -> None:
    record, underway = ctx.record, ctx.underway
    if underway and record.config.accounting.enabled:
        _await_conversion(ctx, record)
    if underway and underway.cold and underway.done == "clearing":
        ours = {name: CHANGING if name in ctx.situation.facts else BEHIND for name in record.nodes}
        drains = {name: underway.drains.get(name, reason) for name, reason in ours.items()}
        with ctx.report.phase("Carrying over job ids and drains"):
            cold.first_start(ctx.controller, record, underway.next_job_id, drains)
        ctx.note_progress(underway.model_copy(update={"done": "first start"}))


def end_override(ctx: Upgrade) -> None:
    restore_timeout(ctx.controller, ctx.record)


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
