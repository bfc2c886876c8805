"""`install --adopt` and `plan --adopt`: read the old cluster, then make the usual change with its settings."""

from dataclasses import dataclass, replace
from typing import Any

from labslurm.checks.finding import refuse_faults
from labslurm.cluster.ids import PREFERRED
from labslurm.errors import InputError, LabslurmError
from labslurm.hostlist import is_plain_name, short_name
from labslurm.operations.change import Outcome, change, preview
from labslurm.operations.drains import StillBusy
from labslurm.operations.propose import Proposal
from labslurm.operations.run import Run
from labslurm.operations.survey import Contact, survey, with_names
from labslurm.parts.adoption import blockers, switch
from labslurm.parts.adoption.carry import carry
from labslurm.parts.adoption.found import Found, find_slurm
from labslurm.parts.adoption.old_config import OldConfig, read_old_config
from labslurm.parts.adoption.part import AdoptionPart
from labslurm.plan.intent import Intent
from labslurm.plan.situation import Situation
from labslurm.remote.unexpected import unexpected_errors
from labslurm.spec.config_edit import ConfigEdit
from labslurm.spec.load import default_config_path


@dataclass(frozen=True)
class _Adoption:
    run: Run
    contact: Contact
    part: AdoptionPart


def preview_adoption(run: Run, contact: Contact, intent: Intent) -> Proposal:
    it = _read(run, contact, intent)
    return preview(it.run, it.contact, intent, it.part.edit.config)


def adopt_cluster(run: Run, contact: Contact, intent: Intent) -> Outcome:
    it = _read(run, contact, intent)
    try:
        with unexpected_errors(run.fleet.log):
            return replace(change(it.run, it.contact, intent, it.part.edit.config), first_install=True)
    except StillBusy:
        raise
    except LabslurmError as error:
        if it.part.agreed and intent.roll_back and not run.fleet.stopped():
            raise _gone_back(it, it.part.agreed, error) from None
        raise


def _read(run: Run, contact: Contact, intent: Intent) -> _Adoption:
    if intent.skip:
        raise InputError(
            "an adoption cannot skip a host", "Leave out --skip. A dead node may be left out of the inventory."
        )
    # The cluster is not new, so it gets no default that its jobs have not had.
    contact = replace(contact, record=contact.record.but(defaults=()))
    situation = survey(replace(run, parts=()), contact, run.spec.config, contact.record)
    refuse_faults([*situation.unreachable.values(), *situation.gpu_faults.values()])
    found, controller = _found(run, situation), situation.controller
    refuse_faults(blockers.check_found(found, controller))
    own = found[controller]
    old = read_old_config(own.files, {name: host.files.get("gres.conf", "") for name, host in found.items()})
    if names := _old_names(old, contact):
        return _read(run, with_names(run, contact, names), intent)
    cards = {name: situation.gpus[name].cards for name in old.nodes if name in situation.gpus}
    memory_mb = {name: situation.facts[name].memory_mb for name in cards}
    has_default = any(partition.default for partition in run.spec.config.partitions.values())
    carried = carry(old, own.series or "", cards, memory_mb, has_default)
    refuse_faults(blockers.check_old_config(old, situation, own))
    path = run.spec.config_path or default_config_path(run.spec.inventory.path)
    edit = ConfigEdit(path, run.spec.config, {**carried.config, **_ids(situation)}, fixed=("cluster", "slurm.version"))
    # Once the old Slurm is aside it cannot be read again, so a run that is cut off finds it here.
    parts = {AdoptionPart.name: {name: host.model_dump(mode="json") for name, host in found.items()}}
    record = contact.record.but(layout=carried.layout, parts=parts, former_nodes=tuple(old.nodes.keys() - cards.keys()))
    part = AdoptionPart(found, old, carried, edit)
    return _Adoption(replace(run, parts=(*run.parts, part)), replace(contact, record=record), part)


def _old_names(old: OldConfig, contact: Contact) -> dict[str, str]:
    """Jobs know a node by its NodeName, which may have a domain or other capitals than the inventory."""
    names = {}
    for name in contact.hosts.keys() - old.nodes.keys():
        alike = [node for node in old.nodes.keys() - contact.hosts.keys() if short_name(node) == short_name(name)]
        if len(alike) == 1 and is_plain_name(alike[0]):
            names[name] = alike[0]
    return names


def _found(run: Run, situation: Situation) -> dict[str, Found]:
    kept = situation.record.parts.get(AdoptionPart.name, {}) if blockers.has_begun(situation) else {}
    earlier = {short_name(name): Found.model_validate(found) for name, found in kept.items()}
    with run.report.phase("Reading the old cluster"):
        return run.fleet.each(situation.facts, lambda it: earlier.get(short_name(it.name)) or find_slurm(it))


def _ids(situation: Situation) -> dict[str, Any]:
    """Those that labslurm.yml can say. The record keeps all of them."""
    ids = {}
    for name, usual in PREFERRED.items():
        tables = [table for host in situation.facts.values() for table in (host.accounts.uids, host.accounts.gids)]
        numbers = {table.get(name) for table in tables}
        if len(numbers) == 1 and (number := numbers.pop()) not in (None, usual):
            ids[name] = number
    return {"ids": ids} if ids else {}


def _gone_back(it: _Adoption, agreed: Proposal, error: LabslurmError) -> LabslurmError:
    run, part, record = it.run, it.part, agreed.target.record
    try:
        if part.switched:
            run.report.warn(f"{error.cause}. Going back to the old Slurm.")
            user, state_dir = part.old.value("slurmuser") or "root", part.carried.old_layout.state_dir
            switch.go_back(run, agreed, part.found, part.unsafe_nodes(record), user, state_dir)
        elif blockers.has_begun(agreed.situation):
            return error  # An earlier run has begun the switch, and this one has not touched it.
        switch.release_nodes(run.fleet[record.controller])
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        return LabslurmError(error.cause, "Mend both, then run `labslurm install --adopt`.", evidence)
    remedy = f"Mend the cause, which may be a setting in {part.edit.path}, then run `labslurm install --adopt`."
    return LabslurmError(f"{error.cause} (the old Slurm runs as before)", remedy, error.evidence)
