"""Gathering what the hosts and Slurm say of themselves."""

import re
import time
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from labslurm import slurm
from labslurm.checks.finding import Finding
from labslurm.cluster.display_cards import left_out_cards
from labslurm.cluster.ids import PREFERRED
from labslurm.cluster.new_defaults import with_defaults
from labslurm.cluster.record import Record
from labslurm.cluster.series_choice import keep_series
from labslurm.config.model import Config
from labslurm.engine.contact import Contact
from labslurm.engine.context import Context
from labslurm.errors import HardwareError, LabslurmError
from labslurm.facts.gpus import GpuReport, card_key, read_gpus
from labslurm.facts.host import HostFacts, parse_probe, probe_request
from labslurm.plan.situation import Situation
from labslurm.render.hosts_file import entries_of
from labslurm.transport.openssh import ConnectError
from labslurm.transport.session import Session

# From Slurm 26.05, a job's cgroup v2 folder is not named job_N.
_IN_JOB = re.compile(r"/job_\d|slurmstepd\.scope/")


def gather_situation(
    ctx: Context, contact: Contact, config: Config, record: Record, skip: Collection[str] = ()
) -> Situation:
    failures = {name: failure for name, failure in contact.failures.items() if name not in ctx.pool.sessions}
    config = with_defaults(config, record.defaults)
    situation = Situation(config, record, contact.hosts, {}, failures)
    present = [name for name in contact.hosts if name in ctx.pool.sessions and name not in skip]
    hosts_block = entries_of(record).block
    with ctx.report.phase("Looking at the hosts", len(present)) as phase:

        def gather(session: Session) -> Situation:
            try:
                view = _gather_host(session, situation, hosts_block)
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


def _gather_host(session: Session, situation: Situation, hosts_block: str) -> Situation:
    """The part of the situation that one host tells."""
    name, record = session.name, situation.record
    computes = situation.hosts[name].is_compute
    sent = time.time()
    offset = session.call("now") - (sent + time.time()) / 2
    numbers = [*PREFERRED.values(), *(number for _, number in situation.config.ids if number)]
    known = (hosts_block, record.files.get("slurm.conf", ""))
    raw = session.call("probe", **probe_request([*PREFERRED, *map(str, numbers)], computes, known))
    try:
        facts = parse_probe(raw, session.ssh_connection, offset, hosts_block)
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
    slurmds = slurmd_programs(record, facts)
    if described := next((output for path in slurmds if (output := session.run(path, "-C")).ok), None):
        view = replace(view, slurmd_c={name: described.stdout})
    try:
        gpus = _read_gpus(name, facts, situation)
    except HardwareError as error:
        return replace(view, gpu_faults={name: Finding.from_error("gpu-unreadable", name, error)})
    processes = session.call("processes", pids=gpus.compute_pids) if gpus.compute_pids else []
    owners = sorted({process["owner"] for process in processes if not _IN_JOB.search(process["cgroups"])})
    return replace(view, gpus={name: gpus}, foreign_processes={name: tuple(owners)} if owners else {})


def slurmd_programs(record: Record, facts: HostFacts) -> list[str]:
    earlier = () if record.installed else facts.slurm_programs
    ours = [f"{record.prefix}/sbin/slurmd"] if record.build else []
    return [*ours, *(path for path in earlier if path.endswith(("/slurmd", "/slurmd-wlm")))]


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
