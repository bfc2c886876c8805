"""Which generation `labslurm rollback` goes back to."""

from labslurm.cluster.record import Generation
from labslurm.errors import InputError, LabslurmError
from labslurm.operations.run import Run
from labslurm.operations.survey import Contact
from labslurm.plan.diffs import setting_changes
from labslurm.plan.steps import config_paths


def choose_generation(run: Run, contact: Contact, number: int | None) -> Generation:
    record = contact.installed_record()
    if number is not None:
        named = next((generation for generation in record.generations if generation.number == number), None)
        if named is None:
            raise InputError(f"there is no generation {number}", "`labslurm history` lists them.")
        return named
    controller = run.fleet[contact.controller]
    if any(controller.read(path) != text.encode() for path, text in config_paths(record).items()):
        # A change that failed was left in place, and never became a generation.
        return record.generations[-1]
    for generation in reversed(record.generations):
        if any(setting_changes(generation.config, record.config)):
            return generation
    raise LabslurmError(
        "no earlier generation has other settings",
        "Nodes and cards are changed with `add-node`, `remove-node` and `refresh-gres`.",
    )
