"""`labslurm rotate-key`."""

from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.changing import ChangeFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import VerifyAsOption, YesOption
from labslurm.cli.output import print_section, results
from labslurm.hostlist import fold

if TYPE_CHECKING:
    from labslurm.workflows.rotate_key import KeyRotation


def rotate_key(
    cluster: ClusterFlags,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Leave this host its old key. It catches up later.")
    ] = None,
    yes: YesOption = False,
    verify_as: VerifyAsOption = None,
) -> None:
    """Give every host a new munge key. Running jobs go on.

    Example: labslurm rotate-key
    """
    from labslurm.cli.summary import print_outcome
    from labslurm.workflows import rotate_key as operation

    flags = ChangeFlags(skip, yes=yes)
    with flags.run(cluster, "rotate-key") as (ctx, contact):
        flags.options("rotate-key", contact)  # It refuses a --skip that names no host, or the controller.
        rotation = operation.KeyRotation(
            **ctx.shared(), contact=contact, record=contact.installed_record(), verify_as=verify_as
        )
        outcome = operation.rotate_key(rotation, _confirm)
    print_outcome(outcome)
    results.print("\nThe cluster has a new munge key. Earlier backups hold the old one.")


def _confirm(ctx: "KeyRotation") -> None:
    from labslurm.engine.presence import members, powered_down

    asleep = powered_down(ctx.situation)
    steps = [
        *([f"wake {fold(asleep)}"] if asleep else ()),
        "hold back new jobs (running jobs go on)",
        f"place the new key on {fold([*members(ctx.situation), *asleep])}",
        "stop slurmctld, restart munge on all of them at once, and start slurmctld",
        *(f"leave {name} behind with the old key, drained if it is a node ({why})" for name, why in ctx.away.items()),
        "let jobs start again, and test with real jobs",
    ]
    title = "To finish the rotation that was interrupted" if ctx.resumes else "In order"
    print_section(title, (f"{number}. {text}" for number, text in enumerate(steps, 1)))
    results.print()
    ctx.report.confirm("Go ahead?", needs_yes=False)
