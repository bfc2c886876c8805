"""A host that the inventory now lists under another name."""

from collections.abc import Iterator, Mapping

from labslurm.checks.finding import Finding
from labslurm.cluster.record import HostRecord
from labslurm.config.model import Config
from labslurm.hostlist import expand, short_name
from labslurm.plan.situation import Situation


def find_renamed(situation: Situation) -> dict[str, str]:
    """The new name of each old one: a member whose name is unknown, on the machine of a host that is not listed."""
    record = situation.record
    unlisted = {name: it for name, it in record.hosts.items() if name not in situation.hosts and not it.is_controller}
    renamed = {}
    for name, facts in situation.facts.items() if unlisted else ():
        if name not in record.hosts and facts.membership and facts.membership.cluster_id == record.cluster_id:
            same = [old for old, host in unlisted.items() if _is_same_machine(host, name, situation)]
            if len(same) == 1:
                renamed[same[0]] = name
    return renamed


def _is_same_machine(host: HostRecord, name: str, situation: Situation) -> bool:
    facts, cards = situation.facts[name], situation.gpus[name].cards if name in situation.gpus else ()
    return (
        host.address in {str(address.ip) for _, address in facts.interfaces}
        or host.hostname == facts.hostname
        or bool(host.hardware and {card.uuid for card in cards} & {card.uuid for card in host.hardware.cards})
    )


def check_renamed(situation: Situation, renamed: Mapping[str, str]) -> Iterator[Finding]:
    for old, new in renamed.items():
        # Under the new name it would lose its options, and might land in a partition that is open to all.
        lists = _host_lists(situation.config)
        if keys := [key for key, names in lists if short_name(old) in names and short_name(new) not in names]:
            cause = f"it was {old}, and labslurm.yml still has that name in {', '.join(keys)}"
            yield Finding("old-name-in-config", (new,), cause, f"Write {new} there.")
        before = situation.record.nodes.get(old)
        if before and not situation.hosts[new].is_compute:
            remedy = f"Put it in the compute group, or run `labslurm remove-node {old}` first."
            yield Finding("no-longer-compute", (new,), f"it is the node {old}, but not in the compute group", remedy)
        elif before and new in situation.gpus and len(situation.gpus[new].cards) < len(before.cards):
            cause = f"it has {len(situation.gpus[new].cards)} GPUs, and as {old} it had {len(before.cards)}"
            yield Finding("fewer-gpus", (new,), cause, "Give it its old name, and run `labslurm refresh-gres` first.")


def _host_lists(config: Config) -> Iterator[tuple[str, set[str]]]:
    lists = {f"nodes.{key}": key for key in config.nodes}
    for name, it in config.partitions.items():
        lists |= {
            f"partitions.{name}.nodes": it.nodes or "",
            f"partitions.{name}.exclude_nodes": it.exclude_nodes or "",
        }
    yield from ((key, set(map(short_name, expand(text)))) for key, text in lists.items() if text)
