"""Reading the cluster that is to be adopted."""

from dataclasses import replace
from typing import Any

from labslurm.checks.finding import refuse_faults
from labslurm.cluster.ids import PREFERRED
from labslurm.config.edit import ConfigEdit
from labslurm.engine.contact import Contact, with_names
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation
from labslurm.errors import InputError
from labslurm.hostlist import is_plain_name, short_name
from labslurm.inventory.load import default_config_path
from labslurm.phases.adoption import blockers
from labslurm.phases.adoption.carry import carry
from labslurm.phases.adoption.change import RECORD_KEY, Adoption
from labslurm.phases.adoption.found import Found, find_slurm
from labslurm.phases.adoption.old_config import OldConfig, read_old_config
from labslurm.plan.situation import Situation


def read_old_cluster(ctx: Adoption) -> None:
    if ctx.options.skip:
        raise InputError(
            "an adoption cannot skip a host", "Leave out --skip. A dead node may be left out of the inventory."
        )
    # The cluster is not new, so it gets no default that its jobs have not had.
    contact = replace(ctx.contact, record=ctx.contact.record.but(defaults=()))
    situation = gather_situation(ctx.without_features(), contact, ctx.spec.config, contact.record)
    refuse_faults([*situation.unreachable.values(), *situation.gpu_faults.values()])
    found, controller = _found(ctx, situation), situation.controller
    refuse_faults(blockers.check_found(found, controller))
    own = found[controller]
    old = read_old_config(own.files, {name: host.files.get("gres.conf", "") for name, host in found.items()})
    if names := _old_names(old, contact):
        ctx.contact = with_names(ctx, contact, names)
        read_old_cluster(ctx)
        return
    cards = {name: situation.gpus[name].cards for name in old.nodes if name in situation.gpus}
    memory_mb = {name: situation.facts[name].memory_mb for name in cards}
    has_default = any(partition.default for partition in ctx.spec.config.partitions.values())
    carried = carry(old, own.series or "", cards, memory_mb, has_default)
    refuse_faults(blockers.check_old_config(old, situation, own))
    path = ctx.spec.config_path or default_config_path(ctx.spec.inventory.path)
    edit = ConfigEdit(path, ctx.spec.config, {**carried.config, **_ids(situation)}, fixed=("cluster", "slurm.version"))
    # Once the old Slurm is aside it cannot be read again, so a run that is interrupted finds it here.
    parts = {RECORD_KEY: {name: host.model_dump(mode="json") for name, host in found.items()}}
    record = contact.record.but(layout=carried.layout, parts=parts, former_nodes=tuple(old.nodes.keys() - cards.keys()))
    ctx.contact, ctx.config = replace(contact, record=record), edit.config
    ctx.found, ctx.old, ctx.carried, ctx.edit = found, old, carried, edit


def _old_names(old: OldConfig, contact: Contact) -> dict[str, str]:
    """Jobs know a node by its NodeName, which may have a domain or other capitals than the inventory."""
    names = {}
    for name in contact.hosts.keys() - old.nodes.keys():
        alike = [node for node in old.nodes.keys() - contact.hosts.keys() if short_name(node) == short_name(name)]
        if len(alike) == 1 and is_plain_name(alike[0]):
            names[name] = alike[0]
    return names


def _found(ctx: Context, situation: Situation) -> dict[str, Found]:
    kept = situation.record.parts.get(RECORD_KEY, {}) if blockers.has_begun(situation) else {}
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
