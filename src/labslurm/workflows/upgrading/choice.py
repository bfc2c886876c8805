"""What `labslurm upgrade` switches to."""

from dataclasses import replace

from labslurm.cluster.record import Record
from labslurm.cluster.series_choice import named_series, with_series
from labslurm.cluster.upgrades import Switch, check_jump, check_new_build, upgrades_of
from labslurm.config.model import Config
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation
from labslurm.errors import InputError, LabslurmError
from labslurm.phases.sources import choose_source
from labslurm.plan.options import ChangeOptions


def choose_switch(
    ctx: Context, contact: Contact, options: ChangeOptions, series: str | None, cold: bool
) -> Switch | None:
    """None where the cluster has the newest build already."""
    record, config = contact.installed_record(), ctx.spec.config
    old, underway = record.chosen_build, upgrades_of(record).underway
    series = series or named_series(config) or (underway.build if underway else old).series
    if underway:
        if series != underway.build.series:
            raise LabslurmError(
                f"the upgrade to Slurm {underway.build.version} is not finished (nothing was changed)",
                f"First run `labslurm upgrade --to {underway.build.series}`.",
            )
        ctx.report.note(f"Going on with the upgrade to Slurm {underway.build.version}.")
        return _described(Switch(old, underway.build, underway.cold), record)
    check_jump(old, series, cold, _cold_consequences(record))
    new = choose_source(
        ctx, gather_situation(ctx, contact, with_series(config, series), record, options.skip), is_new=False
    )
    if new.id == old.id:
        return None
    switch = Switch(old, new, cold and series != old.series)
    check_new_build(switch, asked_for=bool(config.slurm.source and config.slurm.source.sha256))
    return _described(switch, record)


def check_named_series(config: Config, series: str | None) -> None:
    """Else the next `install` would refuse the file."""
    if series and named_series(config) not in (None, series):
        raise InputError(
            f"--to is {series}, but slurm.version in labslurm.yml is {config.slurm.version}",
            f'Set it to "{series}", or remove it: without it, the file follows the cluster.',
        )


def switch_back(record: Record) -> Switch:
    upgrades = upgrades_of(record)
    build = upgrades.underway.build if upgrades.underway else record.chosen_build
    if upgrades.underway or upgrades.earlier is None or upgrades.earlier.series != build.series:
        raise LabslurmError(
            f"the cluster has had no other build of Slurm {build.series}",
            "Only a rebuild within a series can be undone: Slurm has no downgrade from one series to another.",
        )
    return _described(Switch(build, upgrades.earlier), record)


def undoable_switch(record: Record) -> Switch | None:
    """The way back from a rebuild, if that was the cluster's last change."""
    upgrades = upgrades_of(record)
    same_series = not upgrades.underway and upgrades.earlier and upgrades.earlier.series == record.chosen_build.series
    return switch_back(record) if same_series and upgrades.generation == record.generations[-1].number else None


def switching(options: ChangeOptions, switch: Switch | None) -> ChangeOptions:
    """Once a daemon of a later series has started, the earlier one cannot read the state."""
    return replace(options, switch=switch, roll_back=options.roll_back and not (switch and switch.crosses_series))


def _described(switch: Switch, record: Record) -> Switch:
    if switch.cold:
        return replace(switch, consequences=_cold_consequences(record))
    kept = "Running jobs, the queue and accounting history are kept."
    undo = "There is no way back." if switch.crosses_series else "`labslurm upgrade --back` undoes it."
    return replace(switch, consequences=(f"{kept} {undo}",))


def _cold_consequences(record: Record) -> tuple[str, ...]:
    history = (
        "Accounting history, fair share and whatever you entered with sacctmgr start from nothing. The old database "
        "is set aside, with a table of its jobs as text."
    )
    return (
        "A cold upgrade takes no new jobs, and waits until all running and pending jobs have ended.",
        "Job ids go on from the last one. Drains are kept, and reservations are not.",
        history if record.config.accounting.enabled else "labslurm keeps no accounting history here, so none is lost.",
        "Slurm's old state is set aside, and nothing is deleted. There is no way back, except from the backup.",
    )
