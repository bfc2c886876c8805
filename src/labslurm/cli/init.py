"""`labslurm init`."""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.output import has_terminal, results
from labslurm.cli.trust import TrustOption, trust_hosts
from labslurm.errors import InputError

_HOSTS = "NAME, NAME=ADDRESS or a list such as gpu[1-4]"


def init(
    cluster: ClusterFlags,
    controller: Annotated[
        str | None, typer.Option(metavar="HOST", help="The controller: NAME or NAME=ADDRESS.")
    ] = None,
    compute: Annotated[list[str] | None, typer.Option(metavar="HOSTS", help=f"Compute hosts: {_HOSTS}.")] = None,
    login: Annotated[list[str] | None, typer.Option(metavar="HOSTS", help="Login hosts, if any.")] = None,
    name: Annotated[str, typer.Option("--cluster", help="The cluster's name.")] = "lab",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="The hosts' SSH port.")] = None,
    jump: Annotated[str | None, typer.Option(metavar="[USER@]HOST[:PORT]", help="A jump host.")] = None,
    yes: TrustOption = False,
) -> None:
    """Ask a few questions, write hosts.ini and labslurm.yml, and test SSH and sudo.

    Example: labslurm init
    Example: labslurm init --controller head=192.0.2.10 --compute 'gpu[1-3]'
    """
    from labslurm.checks.finding import Finding, refuse_faults
    from labslurm.render.starter import Answers, starter_config, starter_inventory

    config = cluster.config or cluster.inventory.with_name("labslurm.yml")
    for path in (cluster.inventory, config):
        if path.exists():
            raise InputError(f"{path} exists already", "Edit it, or move it away to start again.")
    if controller is None or not compute:
        if not has_terminal():
            raise InputError("there is no terminal to ask on", "Pass --controller and --compute.")
        controller = controller or typer.prompt("The controller (NAME or NAME=ADDRESS)", err=True)
        compute = compute or [typer.prompt(f"The compute hosts, with spaces between ({_HOSTS})", err=True)]
        cluster.user = cluster.user or typer.prompt("The SSH account, with sudo", getpass.getuser(), err=True)
        name = typer.prompt("The cluster's name", name, err=True)
    key_file = str(cluster.private_key.absolute()) if cluster.private_key else None
    answers = Answers(name, str(controller), compute, login or (), cluster.user, port, key_file, jump)
    files = {cluster.inventory: starter_inventory(answers), config: starter_config(answers)}
    cluster.config = None
    spec = cluster.load(files[cluster.inventory])
    _write(files)

    faults = trust_hosts(list(spec.inventory.hosts.values()), yes)
    untrusted = {host for fault in faults for host in fault.hosts}
    with cluster.run("init", spec=spec) as run:
        hosts = [host for host in spec.inventory.hosts.values() if host.name not in untrusted]
        with run.report.phase("Testing SSH and sudo", len(hosts)) as phase:
            run.fleet.connect(hosts, phase.advance)
        faults += [Finding.from_error(error.kind, host, error) for host, error in run.fleet.failures.items()]
    refuse_faults(faults, "the files are written; once it is mended, run `labslurm trust` and `labslurm plan`")
    results.print(f"SSH and sudo work on every host. Next: labslurm install --inventory {cluster.inventory}")


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        try:
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}", "Name another place with --inventory.") from None
        results.print(f"Wrote {path}")
