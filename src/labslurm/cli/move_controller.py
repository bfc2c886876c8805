"""`labslurm move-controller`."""

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import results


def move_controller(cluster: ClusterFlags, flags: ChangeFlags) -> None:
    """Move the controller, with its queue and under running jobs, to the host that the inventory now names.

    Example: labslurm move-controller --yes
    """
    from labslurm.catalog import paths
    from labslurm.cli.summary import print_outcome
    from labslurm.workflows import move_controller as moving

    with flags.run(cluster, "move-controller") as (ctx, contact):
        outcome, old = moving.move_controller(ctx, contact, flags.options("move-controller", contact))
    print_outcome(outcome)
    results.print(f"\n{outcome.record.controller} is the controller. Every administrator needs the new inventory.")
    results.print(f"Keep {old} on until the jobs that run now have ended; `labslurm remove-node {old}` checks that.")
    results.print(f"Its old data and backups stay there, and those in {paths.BACKUPS} hold the cluster's keys.")
