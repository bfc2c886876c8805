"""`labslurm doctor`."""

import typer

from labslurm.checks.finding import Finding
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption
from labslurm.cli.output import results
from labslurm.facts.text import printable


def doctor(cluster: ClusterFlags, as_json: JsonOption = False) -> None:
    """Say what is wrong, why, and what fixes it. It changes nothing, and exits 1 on a fault.

    Example: labslurm doctor --inventory ~/lab/hosts.ini
    """
    from labslurm.cli import json_models
    from labslurm.engine.reach import reach
    from labslurm.workflows.doctor import diagnose

    with cluster.run("doctor") as ctx:
        diagnosis = diagnose(ctx, *reach(ctx))
    findings, silenced, faults = diagnosis.findings, diagnosis.silenced, diagnosis.faults
    if as_json:
        json_models.Doctor.print(diagnosis)
    else:
        if diagnosis.offers:
            results.print("A new cluster would have these. To take or decline one, set its key in labslurm.yml.")
            for offer in diagnosis.offers:
                results.print(f"    {offer.key}: {offer.gain}")
            results.print()
        for finding in findings:
            _print_finding(finding)
        counts = f"Faults: {faults}. Warnings: {len(findings) - faults}." if findings else "Nothing is wrong."
        quiet = ", ".join(sorted({finding.id for finding in silenced}))
        results.print(f"{counts} Silenced in labslurm.yml: {quiet}." if quiet else counts)
    if faults:
        raise typer.Exit(1)


def _print_finding(finding: Finding) -> None:
    style = "bold red" if finding.severity == "fault" else "yellow"
    results.print(printable(f"{finding.severity.capitalize()} [{finding.id}] {finding}"), style=style)
    for line in (*finding.evidence, f"Next: {finding.remedy}"):
        results.print(f"    {printable(line)}")
    results.print()
