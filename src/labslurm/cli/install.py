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
    from labslurm.operations.change import change
    from labslurm.operations.survey import make_contact

    with cluster.run("install", flags.yes) as run:
        contact = make_contact(run, lock="install", skip=flags.skipped)
        intent = flags.intent("install", contact)
        if adopt and not contact.record.installed:
            from labslurm.parts.adoption.adopt import adopt_cluster

            print_outcome(adopt_cluster(run, contact, replace(intent, command="install --adopt", adopt=True)))
        else:
            print_outcome(change(run, contact, intent, run.spec.config))
