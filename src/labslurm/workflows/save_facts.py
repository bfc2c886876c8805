"""Saving the raw outputs that `render` reads, whether or not labslurm understands them."""

from pathlib import Path

from labslurm.checks.finding import Finding
from labslurm.cluster.addresses import choose_addresses
from labslurm.engine.contact import make_contact
from labslurm.engine.context import Context
from labslurm.engine.gather import gather_situation, slurmd_programs
from labslurm.facts.folder import save_host_facts
from labslurm.hostlist import fold
from labslurm.transport.session import Session


def save_facts(ctx: Context, out: Path) -> tuple[list[Path], list[Finding]]:
    contact = make_contact(ctx, lock=None)
    situation = gather_situation(ctx, contact, ctx.spec.config, contact.record)
    recorded = {name: host.address for name, host in contact.record.hosts.items()}
    addresses = choose_addresses(situation.facts, ctx.spec.config.network, recorded)
    unasked = [name for name in situation.facts if contact.hosts[name].is_compute and name not in situation.slurmd_c]
    # A Slurm that is not ours describes the machine just as well.
    others = ctx.pool.each(unasked, lambda session: session.run("slurmd", "-C"))
    described = {**situation.slurmd_c, **{name: output.stdout for name, output in others.items() if output.ok}}
    if without := set(unasked) - described.keys():
        ctx.report.warn(f"{fold(without)}: Slurm is not there yet, so `render` will lack its slurmd-C.txt")

    def version(session: Session) -> str | None:
        programs = (*slurmd_programs(contact.record, situation.facts[session.name]), "slurmd")
        return next((output.stdout for path in programs if (output := session.run(path, "-V")).ok), None)

    versions = ctx.pool.each(described, version)
    for name, facts in situation.facts.items():
        save_host_facts(
            out,
            contact.hosts[name].name,
            slurmd_c=described.get(name),
            smi=facts.smi,
            pci=facts.pci,
            name=name,
            address=addresses[name] or contact.hosts[name].connection.address,
            hostname=facts.hostname,
            slurm_version=versions.get(name),
        )
    return [out / contact.hosts[name].name for name in situation.facts], list(situation.unreachable.values())
