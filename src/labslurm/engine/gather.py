"""Connecting to a cluster and looking at it."""

import re
import secrets
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from labslurm import slurm
from labslurm.catalog import paths
from labslurm.checks.finding import Finding, refuse_faults
from labslurm.cluster.display_cards import left_out_cards
from labslurm.cluster.ids import PREFERRED
from labslurm.cluster.new_defaults import todays_defaults, with_defaults
from labslurm.cluster.record import Record, parse_record
from labslurm.cluster.series_choice import keep_series
from labslurm.config.model import Config
from labslurm.engine.context import Context, author, now
from labslurm.errors import HardwareError, InputError, LabslurmError
from labslurm.facts.gpus import GpuReport, card_key, read_gpus
from labslurm.facts.host import HostFacts, parse_probe, probe_request
from labslurm.hostlist import LONGEST_NAME, fold
from labslurm.inventory.model import Host
from labslurm.plan.situation import Situation
from labslurm.transport.openssh import ConnectError
from labslurm.transport.session import Session

# From Slurm 26.05, a job's cgroup v2 folder is not named job_N.
_IN_JOB = re.compile(r"/job_\d|slurmstepd\.scope/")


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


def gather_situation(
    ctx: Context, contact: Contact, config: Config, record: Record, skip: Collection[str] = ()
) -> Situation:
    failures = {name: failure for name, failure in contact.failures.items() if name not in ctx.pool.sessions}
    config = with_defaults(config, record.defaults)
    situation = Situation(config, record, contact.hosts, {}, failures)
    present = [name for name in contact.hosts if name in ctx.pool.sessions and name not in skip]
    with ctx.report.phase("Looking at the hosts", len(present)) as phase:

        def gather(session: Session) -> Situation:
            try:
                view = _gather_host(session, situation)
                seen = {
                    feature.name: feature.gather(session, view.facts[session.name], situation)
                    for feature in ctx.features
                }
                return replace(view, seen={key: {session.name: it} for key, it in seen.items() if it is not None})
            except ConnectError as error:
                finding = Finding(error.kind, (session.name,), "the connection was lost", error.remedy)
                return replace(situation, unreachable={session.name: finding})
            finally:
                phase.advance()

        views = ctx.pool.each(present, gather).values()
    ctx.pool.check()
    merged: dict[str, Any] = {
        field: {name: value for view in views for name, value in getattr(view, field).items()}
        for field in ("facts", "unreachable", "gpu_faults", "gpus", "slurmd_c", "foreign_processes")
    }
    seen = {
        feature.name: {name: value for view in views for name, value in view.seen.get(feature.name, {}).items()}
        for feature in ctx.features
    }
    merged["config"] = keep_series(config, record, any("slurmctld" in it.stamped for it in merged["facts"].values()))
    return replace(situation, slurm=next((view.slurm for view in views if view.slurm), None), seen=seen, **merged)


def _gather_host(session: Session, situation: Situation) -> Situation:
    """The part of the situation that one host tells."""
    name, record = session.name, situation.record
    computes = situation.hosts[name].is_compute
    sent = time.time()
    offset = session.call("now") - (sent + time.time()) / 2
    numbers = [*PREFERRED.values(), *(number for _, number in situation.config.ids if number)]
    raw = session.call("probe", **probe_request([*PREFERRED, *map(str, numbers)], gpus=computes))
    try:
        facts = parse_probe(raw, session.ssh_connection, offset)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"{name}: what it says of itself makes no sense"
        raise LabslurmError(cause, "Check its python3, and who answers at its address.", [repr(error)[:200]]) from None
    view = replace(situation, facts={name: facts})
    # Before the first install, a Slurm that is there already may be about to be adopted.
    earlier = () if record.installed else facts.slurm_programs
    if situation.hosts[name].is_controller and (earlier or (facts.units["slurmctld"].active and record.build)):
        view = replace(view, slurm=slurm.state_if_up(session))
    if not computes:
        return view
    slurmds = [
        *([f"{record.prefix}/sbin/slurmd"] if record.build else ()),
        *(p for p in earlier if p.endswith(("/slurmd", "/slurmd-wlm"))),
    ]
    if described := next((output for path in slurmds if (output := session.run(path, "-C")).ok), None):
        view = replace(view, slurmd_c={name: described.stdout})
    try:
        gpus = _read_gpus(name, facts, situation)
    except HardwareError as error:
        return replace(view, gpu_faults={name: Finding.from_error("gpu-unreadable", name, error)})
    processes = session.call("processes", pids=gpus.compute_pids) if gpus.compute_pids else []
    owners = sorted({process["owner"] for process in processes if not _IN_JOB.search(process["cgroups"])})
    return replace(view, gpus={name: gpus}, foreign_processes={name: tuple(owners)} if owners else {})


def _read_gpus(name: str, facts: HostFacts, situation: Situation) -> GpuReport:
    excluded = {card_key(entry) for entry in situation.config.options_for(name).exclude_gpus}
    known = situation.record.nodes[name].cards if name in situation.record.nodes else ()
    display_cards = situation.record.hosts[name].display_cards if known else ()
    excluded |= {card_key(card.uuid) for card in left_out_cards(situation.config, name, known, display_cards)}
    # A card that has died no longer says its UUID, but the record knows where it sits.
    excluded_places = {card.pci_address for card in known if card.keys & excluded}
    report = read_gpus(facts.smi, facts.pci, excluded | excluded_places)
    replaced = {card.pci_address for card in report.cards if not card.keys & excluded} & excluded_places
    return read_gpus(facts.smi, facts.pci, excluded | (excluded_places - replaced)) if replaced else report


def save_record(ctx: Context, controller: str, record: Record) -> None:
    record = record.but(archives={**record.archives, **ctx.digests})
    session, content = ctx.pool[controller], record.model_dump_json(indent=1).encode()
    current = session.read(paths.RECORD)
    if current != content:
        if current is not None:
            session.write(f"{paths.RECORD}.previous", current)
        session.write(paths.RECORD, content)
