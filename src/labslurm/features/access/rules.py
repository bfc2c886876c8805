"""Where the keys of `access` apply, and to whom they do not."""

from labslurm.cluster.record import Record
from labslurm.transport.session import Session


def ssh_needs_job(record: Record, host: str) -> bool:
    return record.config.access.ssh_needs_job and host in record.nodes and not record.hosts[host].is_login


def admin_groups(record: Record) -> list[str]:
    named = record.config.access.admin_groups
    # sssd gives AD's names in lower case.
    return list(dict.fromkeys(["sudo", *named, *(name.lower() for name in named)]))


def own_groups(session: Session) -> frozenset[str]:
    return frozenset(session.run("id", "-Gnz", "--", session.user).stdout.split("\0"))
