"""`labslurm alerts`."""

from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.facts.text import printable

TestOption = Annotated[bool, typer.Option("--test", help="Send a test through each channel. Exits 1 if one fails.")]


def alerts(cluster: ClusterFlags, as_json: JsonOption = False, test: TestOption = False) -> None:
    """List the alerts that are firing, each with its remedy.

    Example: labslurm alerts --test
    """
    from labslurm.cli import json_models
    from labslurm.features.monitoring.alerts import read_alerts, send_test

    with cluster.run("alerts") as ctx:
        found = send_test(ctx) if test else read_alerts(ctx)
    if as_json and test:
        json_models.Deliveries.print({"deliveries": found})
    elif as_json:
        json_models.Alerts.print({"alerts": found})
    elif test:
        for it in found:
            line = f"{it['channel']}: {'sent' if it['delivered'] else 'failed'}: {it['answer']}"
            results.print(printable(line), style=None if it["delivered"] else "bold red")
    else:
        for it in found:
            results.print(printable(f"[{it['name']}] {it['host']}: {it['summary']}"), style="bold red")
            results.print(f"    Next: {printable(it['remedy'])}\n")
        results.print(f"Firing: {len(found)}." if found else "No alert is firing.")
    if test and not all(it["delivered"] for it in found):
        raise typer.Exit(1)
