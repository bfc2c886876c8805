"""`labslurm add-node`. The host is in the inventory before it gets the key, so `install` finishes a run that dies."""

from dataclasses import replace
from pathlib import Path

from labslurm.operations.change import Outcome, RolledBack, change
from labslurm.operations.part import Moment, Part
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.operations.survey import Contact
from labslurm.plan.intent import Intent
from labslurm.spec.inventory_edit import InventoryEdit


class InventoryPart(Part):
    name = "inventory"

    def __init__(self, edit: InventoryEdit) -> None:
        self._edit = edit
        self.replaced: dict[Path, tuple[str, str]] = {}

    def at(self, moment: Moment, run: Run, intent: Intent, proposal: Proposal) -> bool:
        if moment == "begin":
            self.replaced = self._edit.write()
        return False


def add_host(run: Run, contact: Contact, intent: Intent, edit: InventoryEdit) -> tuple[Outcome, bool]:
    """Also return whether the inventory was changed."""
    part = InventoryPart(edit)
    try:
        outcome = change(replace(run, parts=(part, *run.parts)), contact, intent, run.spec.config)
    except RolledBack:
        edit.undo(part.replaced)
        raise
    return outcome, bool(edit.write() or part.replaced)
