"""The flags of every command that changes a cluster."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import VerifyAsOption, YesOption
from labslurm.errors import InputError

if TYPE_CHECKING:
    from labslurm.engine.contact import Contact
    from labslurm.engine.context import Context
    from labslurm.inventory.model import Spec
    from labslurm.plan.options import ChangeOptions

WaitLimitOption = Annotated[
    int, typer.Option("--wait-limit", metavar="SECONDS", min=0, help="How long to wait for a drained node's jobs.")
]
DEFAULT_WAIT = 3600


@dataclass
class PlanFlags:
    skip: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="Leave this host as it is. It catches up later.")
    ] = None
    full: Annotated[bool, typer.Option("--full", help="Run every role, even where it has nothing to do.")] = False
    renumber: Annotated[
        bool, typer.Option("--renumber", help="Change the ids of a munge or slurm account that has others.")
    ] = False
    accept_fewer_gpus: Annotated[
        bool, typer.Option("--accept-fewer-gpus", help="Go on although a node has fewer GPUs than it had.")
    ] = False
    allow_untested_os: Annotated[
        bool, typer.Option("--allow-untested-os", help="Try a Debian or Ubuntu that is newer than labslurm knows.")
    ] = False

    @property
    def skipped(self) -> list[str]:
        return host_names(self.skip or ())

    def options(self, command: str, contact: "Contact") -> "ChangeOptions":
        from labslurm.plan.options import ChangeOptions

        skip = contact.find(self.skipped)
        if contact.controller in skip:
            raise InputError("the controller cannot be skipped", f"Leave {contact.controller} out of --skip.")
        return ChangeOptions(
            command,
            skip=skip,
            full=self.full,
            renumber=self.renumber,
            accept_fewer_gpus=self.accept_fewer_gpus,
            untested_os=self.allow_untested_os,
        )


@dataclass
class ChangeFlags(PlanFlags):
    yes: YesOption = False
    no_rollback: Annotated[
        bool, typer.Option("--no-rollback", help="If the change fails, leave it in place to look at.")
    ] = False
    wait_limit: WaitLimitOption = DEFAULT_WAIT
    verify_as: VerifyAsOption = None

    def options(self, command: str, contact: "Contact") -> "ChangeOptions":
        options = super().options(command, contact)
        return replace(options, roll_back=not self.no_rollback, wait_seconds=self.wait_limit, verify_as=self.verify_as)

    @contextmanager
    def run(
        self, cluster: ClusterFlags, command: str, spec: "Spec | None" = None
    ) -> "Iterator[tuple[Context, Contact]]":
        """A run that has reached the hosts and holds the cluster's lock."""
        from labslurm.engine.contact import make_contact

        with cluster.run(command, self.yes, spec) as ctx:
            yield ctx, make_contact(ctx, lock=command, skip=self.skipped)


def host_names(host_lists: Iterable[str]) -> list[str]:
    from labslurm.hostlist import expand

    return [name for host_list in host_lists for name in expand(host_list)]
