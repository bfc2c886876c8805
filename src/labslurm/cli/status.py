"""`labslurm status`."""

from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.errors import InputError

PrometheusOption = Annotated[
    bool, typer.Option("--prometheus", help="Print metrics, with doctor's findings, for node_exporter's collector.")
]


def status(cluster: ClusterFlags, as_json: JsonOption = False, prometheus: PrometheusOption = False) -> None:
    """Show the nodes, what is in use and the queue.

    Example: labslurm status --json
    """
    from labslurm.cli import json_models
    from labslurm.cli.status_view import print_status, prometheus_text
    from labslurm.engine.reach import reach
    from labslurm.workflows.doctor import diagnose
    from labslurm.workflows.status import describe, read_status

    if as_json and prometheus:
        raise InputError("--json and --prometheus do not go together", "Give one of them.")
    with cluster.run("status") as ctx:
        if prometheus:
            diagnosis = diagnose(ctx, *reach(ctx))
            record, state = diagnosis.situation.record, diagnosis.situation.slurm
            described = describe(record, state, diagnosis.waiting, diagnosis.stuck) if state else None
            print(prometheus_text(described, diagnosis.findings), end="")
        elif as_json:
            json_models.Status.print(read_status(ctx))
        else:
            print_status(results, read_status(ctx))
