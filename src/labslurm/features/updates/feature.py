"""The hold on the driver, and what a roll means for other commands."""

from collections.abc import Collection, Iterable, Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.features.updates import kernels, rolling
from labslurm.onhost.roll_state import CONTROLLER_UNIT, FOLDER, NODE_UNIT
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.transport.session import Session

ROLE = "hold_drivers"
FILE = "/etc/apt/apt.conf.d/51labslurm-drivers"
_OFF: dict[str, list[str]] = {f"{ROLE}_patterns": []}


class UpdatesFeature(Feature):
    name = "updates"
    roles = (Role(ROLE, off=_OFF, reloads_systemd="never"),)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        """A move begins with an ordinary change on the old controller, where a roll would stay behind."""
        is_about_to_move = ctx.options.command == "move-controller" and not ctx.options.moves_controller
        return record, _in_the_way(ctx.pool[situation.controller]) if is_about_to_move else ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Task]:
        facts, hardware = situation.facts[host], record.hosts[host].hardware
        has_driver = bool(hardware and hardware.cards) or any(it.driver == "nvidia" for it in facts.pci)
        if record.config.updates.hold_drivers and has_driver and "unattended-upgrades" in facts.packages:
            yield Task(host, ROLE, {f"{ROLE}_patterns": kernels.held_patterns(facts.packages)}, watched=(FILE,))
        elif ROLE in facts.stamped:
            yield Task(host, ROLE, _OFF, undoes=True)

    def diagnose(self, ctx: Context, situation: Situation) -> Iterator[Finding]:
        shown = ctx.pool.each(situation.facts, lambda session: session.run("sh", "-c", kernels.SHOW_BOOT).stdout)
        for name, text in shown.items():
            hardware = situation.record.nodes.get(name)
            yield from kernels.check_boot(name, text, bool(hardware and hardware.cards))
        controller = ctx.pool[situation.controller]
        if rolling.unfinished_roll(controller) and not controller.run("systemctl", "is-active", CONTROLLER_UNIT).ok:
            cause = f"a roll of updates has not ended, and {CONTROLLER_UNIT} does not run"
            yield Finding("update-stalled", (controller.name,), cause, "Run `labslurm update --continue`.")

    def validate_removal(self, ctx: Context, situation: Situation, hosts: Collection[str]) -> Iterable[Finding]:
        return _in_the_way(ctx.pool[situation.controller])

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Leftovers]:
        units = (CONTROLLER_UNIT, NODE_UNIT)
        ctx.pool.each(removal.stamped, lambda session: session.run("systemctl", "stop", *units, timeout=120))
        folders = (rolling.UNITS, f"{rolling.UNITS}/multi-user.target.wants")
        yield Leftovers((FOLDER, *(f"{folder}/{unit}" for folder in folders for unit in units)))


def _in_the_way(controller: Session) -> list[Finding]:
    if roll := rolling.unfinished_roll(controller):
        return [
            Finding("update-running", (), roll.summary, "Wait for its end, or run `labslurm update --cancel --wait`.")
        ]
    return []
