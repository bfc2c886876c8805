"""Connecting to a cluster: its lock, its record, and its hosts under their Slurm names."""

import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.cluster.new_defaults import todays_defaults
from labslurm.cluster.record import Record, parse_record
from labslurm.engine.context import Context, author, now
from labslurm.errors import InputError, LabslurmError
from labslurm.hostlist import LONGEST_NAME, fold
from labslurm.inventory.model import Host
from labslurm.transport.session import Session


@dataclass(frozen=True)
class Contact:
    """Hosts go by their Slurm names from here on."""

    record: Record
    hosts: Mapping[str, Host]
    failures: Mapping[str, Finding]

    @property
    def controller(self) -> str:
        return next(name for name, host in self.hosts.items() if host.is_controller)

    def installed_record(self) -> Record:
        if not self.record.installed:
            raise LabslurmError(f"{self.controller}: no cluster is installed there yet", "Run `labslurm install`.")
        return self.record

    def find(self, names: Collection[str]) -> frozenset[str]:
        """The Slurm names of hosts that the administrator named in any way that they go by."""
        known = {host.inventory_name.lower(): name for name, host in self.record.hosts.items()}
        known |= {host.name.lower(): name for name, host in self.hosts.items()}
        known |= {name.lower(): name for name in (*self.record.hosts, *self.hosts)}
        for name in names:
            if name.lower() not in known:
                listing = ", ".join(list(self.hosts)[:12])
                raise InputError(f"{name} is not a host of this cluster", f"Name one of these: {listing}.")
        return frozenset(known[name.lower()] for name in names)

    def find_nodes(self, names: Collection[str]) -> frozenset[str]:
        found = self.find(names)
        if others := found - self.installed_record().nodes.keys():
            raise InputError(f"{fold(others)} is not a compute node of this cluster", "`labslurm add-node` adds one.")
        return found


def make_contact(
    ctx: Context, *, lock: str | None, skip: Collection[str] = (), only_controller: bool = False
) -> Contact:
    """`lock` names the command that takes the cluster's lock."""
    inventory, pool = ctx.spec.inventory, ctx.pool
    skipped = {name.lower() for name in skip}
    wanted = [
        host
        for host in inventory.hosts.values()
        if host.is_controller or not (only_controller or skipped & {host.name.lower(), (host.slurm_name or "").lower()})
    ]
    with ctx.report.phase("Connecting", len(wanted)) as phase:
        pool.connect(wanted, phase.advance)
    failures = {name: Finding.from_error(error.kind, name, error) for name, error in pool.failures.items()}
    controller = inventory.controller.name
    if controller in failures:
        refuse_faults(failures.values())
    if lock:
        pool.lock(controller, paths.LOCK, f"{author()} (labslurm {lock}, since {now()})")
    stored = pool[controller].read(paths.RECORD)
    record = _new_record(pool[controller]) if stored is None else parse_record(stored)
    return with_names(ctx, Contact(record, inventory.hosts, failures), _slurm_names(ctx, record))


def with_names(ctx: Context, contact: Contact, names: Mapping[str, str]) -> Contact:
    """The contact and its sessions, with these hosts under their new names."""
    names = {name: names.get(name, name) for name in contact.hosts}
    for old, new in names.items():
        if old in ctx.pool.sessions:
            ctx.pool.rename(old, new)
    return Contact(
        contact.record,
        {names[old]: host for old, host in contact.hosts.items()},
        {names[old]: replace(finding, hosts=(names[old],)) for old, finding in contact.failures.items()},
    )


def named_as_recorded(ctx: Context, contact: Contact, record: Record) -> Contact:
    """For a record that the controller does not have yet."""
    recorded = {host.inventory_name: name for name, host in record.hosts.items()}
    return with_names(ctx, contact, {name: recorded.get(host.name, name) for name, host in contact.hosts.items()})


def _new_record(controller: Session) -> Record:
    """After an uninstall it keeps the old id, so that a host which was away then is not taken for a stranger's."""
    if (stored := controller.read(paths.LAST_RECORD)) is None:
        return Record(cluster_id=secrets.token_hex(8), defaults=todays_defaults())
    last = parse_record(stored)
    return Record(cluster_id=last.cluster_id, key_id=last.key_id, defaults=todays_defaults())


def _slurm_names(ctx: Context, record: Record) -> dict[str, str]:
    recorded = {host.inventory_name: name for name, host in record.hosts.items()}
    names: dict[str, str] = {}
    for host in ctx.spec.inventory.hosts.values():
        session = ctx.pool.sessions.get(host.name)
        name = recorded.get(host.name) or host.slurm_name or (_own_name(session) if session else host.name)
        if name in names.values() or name == "localhost":
            raise InputError(
                f"{host.name}: its name, {name}, does not tell it from the other hosts",
                f"Give it a name in the inventory, with ansible_host={host.name}.",
            )
        names[host.name] = name
    return names


def _own_name(session: Session) -> str:
    """One that is not plain is refused by the plan. Until then it must be harmless in a path, and stay unusable."""
    return re.sub(r"[^A-Za-z0-9_-]", "?", session.hostname[:LONGEST_NAME]) or "?"


def save_record(ctx: Context, controller: str, record: Record) -> None:
    record = record.but(archives={**record.archives, **ctx.digests})
    session, content = ctx.pool[controller], record.model_dump_json(indent=1).encode()
    current = session.read(paths.RECORD)
    if current != content:
        if current is not None:
            session.write(f"{paths.RECORD}.previous", current)
        session.write(paths.RECORD, content)
