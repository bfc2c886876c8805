"""What keeps a cluster from being adopted."""

import re
from collections.abc import Iterator, Mapping

from labslurm.catalog.paths import Layout
from labslurm.catalog.series import SERIES
from labslurm.checks.finding import Finding
from labslurm.checks.hosts import SET_ASIDE
from labslurm.cluster.model import Cluster
from labslurm.hostlist import fold, short_name
from labslurm.phases.adoption.found import Found
from labslurm.phases.adoption.old_config import OldConfig
from labslurm.plan.situation import Situation

SHOW_MEMORY = ("squeue", "--all", "--noheader", "--states=PENDING", "--format=%i|%P|%m")
_MB = {"": 1, "M": 1, "G": 2**10, "T": 2**20}


def has_begun(situation: Situation) -> bool:
    """Whether a run that was interrupted has set some of the old Slurm aside."""
    return any(SET_ASIDE in facts.stamped for facts in situation.facts.values())


def check_found(found: Mapping[str, Found], controller: str) -> Iterator[Finding]:
    own, oldest = found[controller], min(SERIES)
    if own.version is None or own.conf is None:
        remedy = "Check [controller] in the inventory, or leave out --adopt."
        yield Finding("nothing-to-adopt", (controller,), "it has no Slurm with a slurm.conf to adopt", remedy)
    elif own.series not in SERIES:
        remedy = (
            f"Upgrade it by hand to {oldest}, at most two series at a time, and adopt it then. Or let its queue run "
            "empty, remove it, and install afresh."
            if (own.series or "") < oldest
            else "Upgrade labslurm."
        )
        yield Finding("series-unknown", (controller,), f"it runs {own.version}, which labslurm cannot build", remedy)
    for name, host in found.items():
        if own.series and host.runs("slurmd") and host.series != own.series:
            cause = f"it runs {host.version}, and the controller {own.version}"
            yield Finding("series-mixed", (name,), cause, "Finish that upgrade by hand first.")
        if host.config_dir_type.startswith(("nfs", "smb", "cifs", "lustre", "ceph", "gpfs", "fuse")):
            cause = f"{Layout().config_dir} is on a file server, and each host needs its own"
            yield Finding("config-shared", (name,), cause, "Put a local copy of that folder in its place.")


def check_old_config(old: OldConfig, situation: Situation, found: Found) -> Iterator[Finding]:
    controller = (situation.controller,)
    known = {short_name(it) for name, facts in situation.facts.items() for it in (name, facts.hostname)}
    if strangers := [name for name in old.controllers[1:] if short_name(name) not in known]:
        cause = (
            "it is the old cluster's backup controller, whose slurmctld would take over, and is not in the inventory"
        )
        remedy = "List it under [login], and the adoption stops that. If it is dead, take it out of slurm.conf."
        yield Finding("backup-controller", tuple(strangers), cause, remedy)
    if found.runs("slurmctld") and situation.slurm is None and not has_begun(situation):
        cause = "its slurmctld runs, but `scontrol ping` fails, so its jobs cannot be seen"
        yield Finding(
            "queue-unseen", controller, cause, "Fix that. Root must find scontrol in /usr/bin or /usr/local/bin."
        )
    listed = {name for name, host in situation.hosts.items() if host.is_compute}
    states = situation.slurm.nodes if situation.slurm else {}
    dead = {name for name, state in states.items() if not (state.registered or state.asleep or state.cpus_used)}
    if unlisted := old.nodes.keys() - listed - dead - set(situation.record.former_nodes):
        cause = "it is a node of the old cluster, but not in the inventory's compute group"
        yield Finding("node-not-listed", tuple(unlisted), cause, "List it there under that name, with ansible_host.")
    if situation.config.accounting.enabled:
        remedy = "Take `accounting` out of labslurm.yml until the cluster is adopted."
        yield Finding("accounting-too-early", (), "accounting cannot be turned on by an adoption", remedy)


def check_fewer_gpus(old: OldConfig, cluster: Cluster) -> Iterator[Finding]:
    for node in cluster.nodes:
        if node.name in old.nodes and len(node.gpus) < (count := sum(old.nodes[node.name].gpu_counts.values())):
            yield Finding(
                "fewer-gpus",
                (node.name,),
                f"it has {len(node.gpus)} GPUs where the old config has {count}",
                "If that is meant, pass --accept-fewer-gpus. If not, reseat the card and look in `dmesg`.",
            )


def check_waiting_memory(listing: str, old: OldConfig, cluster: Cluster) -> Iterator[Finding]:
    """Jobs get less of a node's memory than many old configs give them. Slurm would hold a job that needs more."""
    memory = {node.name: node.real_memory for node in cluster.nodes}
    members = {partition.name: partition.nodes for partition in cluster.partitions}
    for job, partitions, amount, unit in re.findall(r"^(\S+)\|(\S+)\|([\d.]+)([MGT]?)$", listing, re.MULTILINE):
        nodes = [node for name in partitions.split(",") for node in members.get(name, ()) if node in old.nodes]
        most = max((memory[node] for node in nodes), default=0)
        if most < float(amount) * _MB[unit] <= max((old.nodes[node].number("realmemory") for node in nodes), default=0):
            cause = f"job {job} waits for {amount}{unit} of memory, but {fold(nodes)} will give jobs at most {most} MB"
            remedy = f"Wait until it has started, or run `scontrol update JobId={job} MinMemoryNode={most}`."
            yield Finding("job-too-large", (), cause, remedy)
