"""`labslurm add-node`. The host is in the inventory before it gets the key, so `install` finishes a run that dies."""

from dataclasses import replace
from pathlib import Path

from labslurm.engine.change import Change, Outcome
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.inventory.edit import InventoryEdit
from labslurm.phases.roll_back import RolledBack
from labslurm.plan.options import ChangeOptions
from labslurm.workflows.install import CHANGE


def add_host(ctx: Context, contact: Contact, options: ChangeOptions, edit: InventoryEdit) -> tuple[Outcome, bool]:
    """Also return whether the inventory was changed."""
    replaced: dict[Path, tuple[str, str]] = {}

    def write_inventory(_: Change) -> None:
        replaced.update(edit.write())

    workflow = replace(CHANGE, change=(write_inventory, *CHANGE.change))
    try:
        done = workflow.run(Change(**ctx.shared(), contact=contact, options=options, config=ctx.spec.config))
    except RolledBack:
        edit.undo(replaced)
        raise
    return done.outcome, bool(edit.write() or replaced)
