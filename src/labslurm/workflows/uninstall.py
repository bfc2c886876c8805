"""`labslurm uninstall`: the hosts as they were, and the data kept."""

from collections.abc import Callable

from labslurm.engine.workflow import Workflow
from labslurm.phases.uninstall import (
    Uninstall,
    check_removal,
    check_woken_nodes,
    close_record,
    delete_data,
    empty_the_nodes,
    find_cluster,
    find_data,
    restore_hosts,
)
from labslurm.workflows.waking import wake_nodes


def uninstall(ctx: Uninstall, confirm: Callable[[Uninstall], None]) -> None:
    workflow = Workflow[Uninstall](
        before=(find_cluster, check_removal, find_data, confirm),
        change=(wake_nodes, check_woken_nodes, empty_the_nodes, restore_hosts, delete_data, close_record),
    )
    workflow.run(ctx)
