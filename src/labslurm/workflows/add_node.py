"""`labslurm add-node`. The host is in the inventory before it gets the key, so `install` finishes a run that dies."""

from dataclasses import replace
from pathlib import Path

from labslurm.engine.context import Context
from labslurm.engine.feature import Feature, Stage
from labslurm.engine.gather import Contact
from labslurm.inventory.edit import InventoryEdit
from labslurm.phases.planning import Proposal
from labslurm.plan.options import ChangeOptions
from labslurm.workflows.install import Outcome, RolledBack, change


class InventoryFeature(Feature):
    name = "inventory"

    def __init__(self, edit: InventoryEdit) -> None:
        self._edit = edit
        self.replaced: dict[Path, tuple[str, str]] = {}

    def at(self, stage: Stage, ctx: Context, options: ChangeOptions, proposal: Proposal) -> bool:
        if stage == "begin":
            self.replaced = self._edit.write()
        return False


def add_host(ctx: Context, contact: Contact, options: ChangeOptions, edit: InventoryEdit) -> tuple[Outcome, bool]:
    """Also return whether the inventory was changed."""
    feature = InventoryFeature(edit)
    try:
        outcome = change(replace(ctx, features=(feature, *ctx.features)), contact, options, ctx.spec.config)
    except RolledBack:
        edit.undo(feature.replaced)
        raise
    return outcome, bool(edit.write() or feature.replaced)
