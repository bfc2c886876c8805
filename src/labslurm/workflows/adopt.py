"""`install --adopt` and `plan --adopt`: read the old cluster, then make the usual change with its settings."""

from dataclasses import dataclass, replace
from typing import Any

from labslurm.checks.finding import refuse_faults
from labslurm.cluster.ids import PREFERRED
from labslurm.config.edit import ConfigEdit
from labslurm.engine.context import Context
from labslurm.engine.drains import StillBusy
from labslurm.engine.gather import Contact, gather_situation, with_names
from labslurm.errors import InputError, LabslurmError
from labslurm.hostlist import is_plain_name, short_name
from labslurm.inventory.load import default_config_path
from labslurm.phases.adoption import blockers, switch
from labslurm.phases.adoption.carry import carry
from labslurm.phases.adoption.feature import AdoptionFeature
from labslurm.phases.adoption.found import Found, find_slurm
from labslurm.phases.adoption.old_config import OldConfig, read_old_config
from labslurm.phases.planning import Proposal
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation
from labslurm.transport.unexpected import unexpected_errors
from labslurm.workflows.install import Outcome, change, preview


@dataclass(frozen=True)
class _Adoption:
    ctx: Context
    contact: Contact
    feature: AdoptionFeature


def preview_adoption(ctx: Context, contact: Contact, options: ChangeOptions) -> Proposal:
    it = _read(ctx, contact, options)
    return preview(it.ctx, it.contact, options, it.feature.edit.config)


def adopt_cluster(ctx: Context, contact: Contact, options: ChangeOptions) -> Outcome:
    it = _read(ctx, contact, options)
    try:
        with unexpected_errors(ctx.pool.log):
            return replace(change(it.ctx, it.contact, options, it.feature.edit.config), first_install=True)
    except StillBusy:
        raise
    except LabslurmError as error:
        if it.feature.agreed and options.roll_back and not ctx.pool.stopped():
            raise _gone_back(it, it.feature.agreed, error) from None
        raise


def _read(ctx: Context, contact: Contact, options: ChangeOptions) -> _Adoption:
    if options.skip:
        raise InputError(
            "an adoption cannot skip a host", "Leave out --skip. A dead node may be left out of the inventory."
        )
    # The cluster is not new, so it gets no default that its jobs have not had.
    contact = replace(contact, record=contact.record.but(defaults=()))
    situation = gather_situation(replace(ctx, features=()), contact, ctx.spec.config, contact.record)
    refuse_faults([*situation.unreachable.values(), *situation.gpu_faults.values()])
    found, controller = _found(ctx, situation), situation.controller
    refuse_faults(blockers.check_found(found, controller))
    own = found[controller]
    old = read_old_config(own.files, {name: host.files.get("gres.conf", "") for name, host in found.items()})
    if names := _old_names(old, contact):
        return _read(ctx, with_names(ctx, contact, names), options)
    cards = {name: situation.gpus[name].cards for name in old.nodes if name in situation.gpus}
    memory_mb = {name: situation.facts[name].memory_mb for name in cards}
    has_default = any(partition.default for partition in ctx.spec.config.partitions.values())
    carried = carry(old, own.series or "", cards, memory_mb, has_default)
    refuse_faults(blockers.check_old_config(old, situation, own))
    path = ctx.spec.config_path or default_config_path(ctx.spec.inventory.path)
    edit = ConfigEdit(path, ctx.spec.config, {**carried.config, **_ids(situation)}, fixed=("cluster", "slurm.version"))
    # Once the old Slurm is aside it cannot be read again, so a run that is interrupted finds it here.
    parts = {AdoptionFeature.name: {name: host.model_dump(mode="json") for name, host in found.items()}}
    record = contact.record.but(layout=carried.layout, parts=parts, former_nodes=tuple(old.nodes.keys() - cards.keys()))
    feature = AdoptionFeature(found, old, carried, edit)
    return _Adoption(replace(ctx, features=(*ctx.features, feature)), replace(contact, record=record), feature)


def _old_names(old: OldConfig, contact: Contact) -> dict[str, str]:
    """Jobs know a node by its NodeName, which may have a domain or other capitals than the inventory."""
    names = {}
    for name in contact.hosts.keys() - old.nodes.keys():
        alike = [node for node in old.nodes.keys() - contact.hosts.keys() if short_name(node) == short_name(name)]
        if len(alike) == 1 and is_plain_name(alike[0]):
            names[name] = alike[0]
    return names


def _found(ctx: Context, situation: Situation) -> dict[str, Found]:
    kept = situation.record.parts.get(AdoptionFeature.name, {}) if blockers.has_begun(situation) else {}
    earlier = {short_name(name): Found.model_validate(found) for name, found in kept.items()}
    with ctx.report.phase("Reading the old cluster"):
        return ctx.pool.each(situation.facts, lambda it: earlier.get(short_name(it.name)) or find_slurm(it))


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
    ctx, feature, record = it.ctx, it.feature, agreed.target.record
    try:
        if feature.switched:
            ctx.report.warn(f"{error.cause}. Going back to the old Slurm.")
            user, state_dir = feature.old.value("slurmuser") or "root", feature.carried.old_layout.state_dir
            switch.go_back(ctx, agreed, feature.found, feature.unsafe_nodes(record), user, state_dir)
        elif blockers.has_begun(agreed.situation):
            return error  # An earlier run has begun the switch, and this one has not touched it.
        switch.release_nodes(ctx.pool[record.controller])
    except LabslurmError as second:
        evidence = (*error.evidence, f"Going back failed too: {second.cause}", *second.evidence)
        return LabslurmError(error.cause, "Fix both, then run `labslurm install --adopt`.", evidence)
    remedy = f"Fix the cause, which may be a setting in {feature.edit.path}, then run `labslurm install --adopt`."
    return LabslurmError(f"{error.cause} (the old Slurm runs as before)", remedy, error.evidence)
