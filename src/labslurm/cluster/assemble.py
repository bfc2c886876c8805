"""From a record to the cluster that it describes."""

from labslurm.cluster.build import build_cluster
from labslurm.cluster.model import Cluster, Controller, Member
from labslurm.cluster.record import Record, once_per_record


@once_per_record
def cluster_of(record: Record) -> Cluster:
    controller = record.hosts[record.controller]
    members = [
        Member(name, host.address, host.hostname, host.hardware, host.partitions, host.display_cards, host.gpu_sockets)
        for name, host in record.hosts.items()
        if host.hardware
    ]
    return build_cluster(
        record.config,
        Controller(record.controller, controller.address, controller.hostname),
        members,
        record.former_nodes,
        record.empty_partition_groups,
        record.share_partitions,
    )
