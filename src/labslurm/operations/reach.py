"""Reaching as much of a cluster as there is, for the commands that matter most when it is broken."""

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.errors import InputError, LabslurmError
from labslurm.operations.run import Run
from labslurm.operations.survey import Contact, make_contact


def reach(run: Run) -> tuple[Contact, list[Finding]]:
    """Where the controller or its record is out of reach, the contact has an empty record."""
    try:
        return make_contact(run, lock=None), []
    except InputError:
        raise
    except LabslurmError as error:
        unread = error
    fleet, inventory = run.fleet, run.spec.inventory
    names: dict[str, str] = {}
    for old, host in inventory.hosts.items():
        name = host.slurm_name or (fleet.sessions[old].hostname if old in fleet.sessions else old)
        names[old] = old if name in names.values() else name
        if old in fleet.sessions:
            fleet.rename(old, names[old])
    failures = {names[old]: Finding.from_error(error.kind, names[old], error) for old, error in fleet.failures.items()}
    contact = Contact(Record(cluster_id=""), {names[old]: host for old, host in inventory.hosts.items()}, failures)
    if contact.controller in failures:
        return contact, []
    return contact, [Finding.from_error("record-unreadable", contact.controller, unread)]
