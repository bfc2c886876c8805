"""What a change would do to jobs and cards, and whether it may go ahead."""

from collections.abc import Collection, Iterator

from labslurm.checks.finding import Finding
from labslurm.cluster.display_cards import left_out_cards
from labslurm.cluster.hardware import count_instances, describe_instances
from labslurm.cluster.model import Cluster
from labslurm.cluster.record import Record
from labslurm.config.times import seconds
from labslurm.facts.gpus import Card
from labslurm.facts.slurm import Job, SlurmState
from labslurm.hostlist import fold
from labslurm.plan.conf_changes import ConfChange
from labslurm.plan.conf_needs import Need
from labslurm.plan.options import ChangeOptions
from labslurm.plan.situation import Situation


def keys_freed(options: ChangeOptions, previous: Record, wanted: Record) -> tuple[str, ...]:
    """An upgrade may change SelectType where there is no queue to lose, or in the one way that Slurm converts."""
    before, after = (record.files.get("slurm.conf", "") for record in (previous, wanted))
    converts = "=select/cons_res\n" in before and "=select/cons_tres\n" in after
    return ("selecttype",) if options.switch and (options.switch.cold or converts) else ()


def check_refused_keys(change: ConfChange, freed: Collection[str] = ()) -> Iterator[Finding]:
    for key, need in change.keys.items():
        if need == Need.REFUSED and key.lower() not in freed:
            cause = f"{key} cannot change once a cluster is installed: Slurm would lose its queue"
            yield Finding("setting-refused", (), cause, "Set it back in labslurm.yml.")


def check_queue(
    state: SlurmState, partitions: Collection[str], leaving: Collection[str], renamed: Collection[str] = ()
) -> Iterator[Finding]:
    """slurmctld ends a job whose partition is gone, or that names a node which is. A waiting one follows a rename."""
    homeless: dict[str, list[Job]] = {}
    for job in state.jobs:
        if job.state == "COMPLETING":
            continue
        going = set(leaving) - set(renamed if job.state == "PENDING" else ())
        if gone := [name for name in job.partitions if name not in partitions]:
            homeless.setdefault(gone[0], []).append(job)
        elif (named := [name for name in job.named_nodes if name in going]) and not set(job.nodes) & set(leaving):
            yield Finding(
                "node-named-by-job",
                tuple(named),
                f"{job} names it with --nodelist or --exclude, and Slurm would end that job when the node goes",
                f"Wait for the job, cancel it, or run `scontrol update JobId={job.id} ReqNodeList= ExcNodeList=`.",
            )
    for name, jobs in homeless.items():
        cause = f"the partition {name} still has jobs, which Slurm would end when it goes"
        yield Finding("partition-in-use", (), cause, _way_out(name, jobs), tuple(map(str, jobs)))


def _way_out(partition: str, jobs: Collection[Job]) -> str:
    waiting = ",".join(dict.fromkeys(job.id.partition("_")[0] for job in jobs if job.state == "PENDING"))
    steps = [f"Keep new jobs out with `scontrol update PartitionName={partition} State=DRAIN`."]
    steps += [f"Move the waiting ones with `scontrol update JobId={waiting} Partition=OTHER`."] if waiting else []
    steps += ["Wait for the running ones."] if any(job.state != "PENDING" for job in jobs) else []
    return " ".join([*steps, "Then run this again."])


def check_time_limits(state: SlurmState, before: Cluster, after: Cluster) -> Iterator[Finding]:
    def fits(job: Job, cluster: Cluster) -> bool:
        limits = (it.settings.get("MaxTime", "INFINITE") for it in cluster.partitions if it.name in job.partitions)
        return any(seconds(job.time_left) <= seconds(limit) for limit in limits)

    waiting = [job for job in state.jobs if job.state == "PENDING" and job.time_left[:1].isdigit()]
    known = {partition.name for partition in after.partitions}
    if jobs := [job for job in waiting if known >= set(job.partitions) and fits(job, before) and not fits(job, after)]:
        cause = "waiting jobs ask for more time than their partition will allow, and would never start"
        remedy = "Ask their owners to run `scontrol update JobId=N TimeLimit=T`, or keep the limit."
        yield Finding("time-limit-lowered", (), cause, remedy, tuple(map(str, jobs)), "warning")


def check_lost_types(state: SlurmState, cluster: Cluster) -> Iterator[Finding]:
    types = {gpu.type for node in cluster.nodes for gpu in node.offered}
    for job in state.jobs:
        if job.state == "PENDING" and (gone := set(job.gpu_types) - types):
            yield Finding(
                "gpu-type-gone",
                (),
                f"{job} asks for {', '.join(sorted(gone))}, which no node will have",
                f"Ask its owner to submit it again for one of these: {', '.join(sorted(types)) or 'none is left'}.",
                severity="warning",
            )


def check_fewer_gpus(previous: Record, wanted: Record) -> Iterator[Finding]:
    """A card that exclude_gpus names has been given up in words already, and a display card was never offered."""

    def offered(record: Record, name: str) -> list[Card]:
        cards = record.nodes[name].cards
        left_out = left_out_cards(wanted.config, name, cards, record.hosts[name].display_cards)
        return [card for card in cards if card not in left_out]

    for name in previous.nodes.keys() & wanted.nodes.keys():
        before, after = offered(previous, name), offered(wanted, name)
        now = {card.uuid: card for card in wanted.nodes[name].cards}
        if len(after) < len(before):
            yield Finding(
                "fewer-gpus",
                (name,),
                f"it has {len(after)} GPUs where the record has {len(before)}",
                "If that is meant, pass --accept-fewer-gpus. If not, reseat the card and look in `dmesg`.",
                tuple(
                    f"gone: {card.name} ({card.uuid}, PCI {card.pci_address})"
                    for card in previous.nodes[name].cards
                    if card.uuid not in now
                ),
            )
        elif (count := count_instances(after)) < count_instances(before):
            yield Finding(
                "fewer-gpus",
                (name,),
                f"it has {count} MIG instances where the record has {count_instances(before)}",
                "If that is meant, pass --accept-fewer-gpus. If not, create them again: they do not survive a reboot.",
                tuple(f"was: {it.name} at {it.pci_address}{describe_instances(it)}" for it in before if it.instances),
            )


def check_blind_drain(situation: Situation, drains: Collection[str]) -> Iterator[Finding]:
    """Without the controller, only a node itself can say that it is empty. A restore asks the nodes, and waits."""
    unsure = [name for name in drains if name not in situation.facts or situation.facts[name].job_steps]
    if situation.slurm is None and unsure and not situation.record.restoring:
        yield Finding(
            "cannot-drain",
            (situation.controller,),
            f"slurmctld does not answer, and this change could end jobs on {fold(unsure)}",
            "Bring slurmctld back first: run `labslurm install` with the settings that worked and --skip for those.",
        )
