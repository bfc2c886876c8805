"""Reaching as much of a cluster as there is, for the commands that matter most when it is broken."""

from labslurm.checks.finding import Finding
from labslurm.cluster.record import Record
from labslurm.engine.contact import Contact, make_contact
from labslurm.engine.context import Context
from labslurm.errors import InputError, LabslurmError


def reach(ctx: Context) -> tuple[Contact, list[Finding]]:
    """Where the controller or its record is out of reach, the contact has an empty record."""
    try:
        return make_contact(ctx, lock=None), []
    except InputError:
        raise
    except LabslurmError as error:
        unread = error
    pool, inventory = ctx.pool, ctx.spec.inventory
    names: dict[str, str] = {}
    for old, host in inventory.hosts.items():
        name = host.slurm_name or (pool.sessions[old].hostname if old in pool.sessions else old)
        names[old] = old if name in names.values() else name
        if old in pool.sessions:
            pool.rename(old, names[old])
    failures = {names[old]: Finding.from_error(error.kind, names[old], error) for old, error in pool.failures.items()}
    contact = Contact(Record(cluster_id=""), {names[old]: host for old, host in inventory.hosts.items()}, failures)
    if contact.controller in failures:
        return contact, []
    return contact, [Finding.from_error("record-unreadable", contact.controller, unread)]
