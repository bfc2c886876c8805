"""`labslurm install`."""

from dataclasses import replace

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import AdoptOption


def install(cluster: ClusterFlags, flags: ChangeFlags, adopt: AdoptOption = False) -> None:
    """Make the hosts a working cluster, or bring the cluster to what the two files say.

    Example: labslurm install --inventory hosts.ini --ask-become-pass
    Example: labslurm install --adopt
    """
    from labslurm.cli.summary import print_outcome
    from labslurm.workflows.install import change

    with flags.run(cluster, "install") as (ctx, contact):
        options = flags.options("install", contact)
        if adopt and not contact.record.installed:
            from labslurm.workflows.adopt import adopt_cluster

            print_outcome(adopt_cluster(ctx, contact, replace(options, command="install --adopt", adopt=True)))
        else:
            print_outcome(change(ctx, contact, options, ctx.spec.config))
