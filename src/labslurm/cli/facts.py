"""`labslurm facts`."""

from pathlib import Path
from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import results


def facts(cluster: ClusterFlags, out: Annotated[Path, typer.Option(metavar="DIR", help="Where to save them.")]) -> None:
    """Save what the hosts say of their hardware, for `render` or a bug report. Users' processes are left out.

    Example: labslurm facts --out facts
    """
    from labslurm.checks.finding import refuse_faults
    from labslurm.workflows.save_facts import save_facts

    with cluster.run("facts") as ctx:
        folders, failures = save_facts(ctx, out)
        for folder in folders:
            results.print(str(folder))
        refuse_faults(failures, "the other hosts' facts are saved")
