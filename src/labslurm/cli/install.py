"""`labslurm install`."""

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags


def install(cluster: ClusterFlags, flags: ChangeFlags) -> None:
    """Make the hosts a working cluster, or bring the cluster to what the two files say.

    Example: labslurm install --inventory hosts.ini --ask-become-pass
    """
    from labslurm.cli.summary import print_outcome
    from labslurm.operations.change import change
    from labslurm.operations.survey import make_contact

    with cluster.run("install", flags.yes) as run:
        contact = make_contact(run, lock="install", skip=flags.skipped)
        print_outcome(change(run, contact, flags.intent("install", contact), run.spec.config))
