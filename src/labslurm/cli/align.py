"""`labslurm user align`."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.changing import PlanFlags
from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import AddressOption
from labslurm.cli.output import has_terminal, results
from labslurm.errors import InputError, LabslurmError
from labslurm.facts.text import printable
from labslurm.hostlist import fold

if TYPE_CHECKING:
    from labslurm.features.directory.align.host import Done
    from labslurm.features.directory.align.work import Work
    from labslurm.workflows.align import AlignPlan


def user_align(
    cluster: ClusterFlags,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Renumber without asking.")] = False,
    skip: Annotated[list[str] | None, typer.Option(metavar="HOST", help="Leave this host out.")] = None,
    new_node: Annotated[
        str | None, typer.Option(metavar="NAME", help="Include this host, which `add-node` is to add.")
    ] = None,
    address: AddressOption = None,
) -> None:
    """Give each local user and group one number on all hosts, files included, and make the missing accounts.

    Example: labslurm user align
    Example: labslurm user align --new-node gpu4 --address 192.0.2.14
    """
    from labslurm.engine.contact import make_contact
    from labslurm.inventory.edit import InventoryEdit, with_host
    from labslurm.workflows import align as operation

    if address and not new_node:
        raise InputError("--address is the address of a new node", "Name that node with --new-node.")
    flags, spec = PlanFlags(skip), cluster.load()
    if new_node:
        group = spec.inventory.compute_group
        edit = InventoryEdit(cluster.inventory, lambda text: with_host(text, group, new_node, address))
        spec = cluster.load(edit.preview())
    with cluster.run("user-align", yes, spec) as ctx:
        contact = make_contact(ctx, lock="user align", skip=flags.skipped)
        plan = operation.make_plan(ctx, contact, flags.options("user align", contact).skip)
        _print_plan(plan)
        if plan.has_work:
            if not (yes or has_terminal()):
                cause = "this changes accounts and their files, and there is no terminal to ask on"
                raise LabslurmError(cause, "If the plan above is what you want, pass --yes.")
            ctx.report.confirm("Go ahead?", needs_yes=True)
            _print_done(operation.align(ctx, plan))
            if plan.left_over:
                results.print('Files under "Left to you", above, still have their old numbers.', style="bold")
    if plan.waiting or plan.obstacles:
        remedy = "Wait for those processes and jobs to end, or do as the lines say. Then run this again."
        raise LabslurmError("the hosts do not agree yet", remedy, _unfinished(plan))
    results.print("The hosts agree." if plan.has_work else "No changes: the hosts agree.")


def _print_plan(plan: "AlignPlan") -> None:
    from labslurm.facts.accounts import KINDS

    def renumberings(work: Mapping[str, "Work"]) -> list[str]:
        hosts = defaultdict(list)
        for host, it in work.items():
            for name in dict.fromkeys(move.name for move in it.moves):
                moves = [move for kind in KINDS for move in it.moves if (move.kind, move.name) == (kind, name)]
                hosts[name, ", ".join(f"{move.kind} {move.old} -> {move.new}" for move in moves)].append(host)
        return [f"{name} on {fold(on)}: {text}" for (name, text), on in sorted(hosts.items())]

    def additions(work: Mapping[str, "Work"]) -> list[str]:
        hosts = defaultdict(list)
        for host, it in work.items():
            for new in it.new_accounts:
                hosts[new.name, f"uid {new.uid}, group {new.group} ({new.user.gid})"].append(host)
        return [f"{name} on {fold(on)}: {text}" for (name, text), on in sorted(hosts.items())]

    begun = {host: journal.work for host, journal in plan.interrupted.items()}
    restart = f"slurmctld on {plan.restarts}, which keeps users' ids. Running jobs go on"
    for title, lines in (
        ("Finish what was interrupted", [*renumberings(begun), *additions(begun)]),
        ("Renumber, with their files (they cannot log in there meanwhile)", renumberings(plan.work)),
        ("Add, to run jobs only (`usermod --expiredate '' NAME` there allows logins)", additions(plan.work)),
        ("Restart", [restart] if plan.restarts else []),
        ("Leave alone for now", _unfinished(plan) if plan.has_work else []),
        ("Left to you", list(plan.left_over)),
    ):
        if lines:
            results.print(f"\n{title}", style="bold")
            results.print("\n".join(f"  {printable(line)}" for line in lines))
    results.print()


def _unfinished(plan: "AlignPlan") -> list[str]:
    return [*(f"{it.name} on {it.host}: {it.why}" for it in plan.waiting), *plan.obstacles]


def _print_done(hosts: Mapping[str, "Done"]) -> None:
    for host, done in hosts.items():
        results.print(f"{host}: renumbered {done.files} file{'' if done.files == 1 else 's'}.")
        for number, files in done.ownerless.items():
            results.print(printable(f"{host}: files of no account now have the {number}, such as {', '.join(files)}"))
