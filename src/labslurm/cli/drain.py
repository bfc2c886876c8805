"""`labslurm drain` and `labslurm resume`."""

from typing import Annotated

import typer

from labslurm.cli.changing import DEFAULT_WAIT, WaitLimitOption, host_names
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import VerifyAsOption
from labslurm.cli.output import results
from labslurm.hostlist import fold

Nodes = Annotated[list[str], typer.Argument(help="Nodes, or host lists such as gpu[1-4].")]
Reason = Annotated[str | None, typer.Option(help="Why, for whoever looks next.", show_default="who did it")]
# Naming a node here is the consent, but scripts pass --yes to every changing command.
NeedlessYes = Annotated[bool, typer.Option("--yes", "-y", hidden=True)]


def drain(
    cluster: ClusterFlags,
    names: Nodes,
    reason: Reason = None,
    wait: Annotated[bool, typer.Option("--wait", help="Return only once their jobs have ended.")] = False,
    wait_limit: WaitLimitOption = DEFAULT_WAIT,
    yes: NeedlessYes = False,
) -> None:
    """Give nodes no new jobs. Those that are running go on.

    Example: labslurm drain 'gpu[1-2]' --reason 'new fans' --wait
    """
    from labslurm.workflows.drain import drain_by_hand

    with cluster.run("drain") as ctx:
        nodes, jobs = drain_by_hand(ctx, host_names(names), reason, wait_limit if wait else None)
    results.print(f"{fold(nodes)}: {'draining; still running there:' if jobs else 'drained, with no job running.'}")
    for job in jobs:
        results.print(f"  {job}")


def resume(
    cluster: ClusterFlags,
    names: Nodes,
    reason: Reason = None,
    verify_as: VerifyAsOption = None,
    yes: NeedlessYes = False,
) -> None:
    """Test drained nodes with real jobs, and put them back in service.

    Example: labslurm resume 'gpu[1-2]'
    """
    from labslurm.cli.summary import print_tests
    from labslurm.workflows.drain import resume_by_hand

    with cluster.run("resume") as ctx:
        nodes, tests = resume_by_hand(ctx, host_names(names), reason, verify_as)
    print_tests(tests)
    results.print(f"{fold(nodes)}: in service.")
