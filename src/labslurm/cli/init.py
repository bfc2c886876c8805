"""`labslurm init`."""

import getpass
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from labslurm.cli.connecting import ClusterFlags, ask_password
from labslurm.cli.output import has_terminal, messages, results
from labslurm.cli.trust import TrustOption, trust_hosts
from labslurm.errors import InputError
from labslurm.hostlist import fold

if TYPE_CHECKING:
    from labslurm.checks.finding import Finding
    from labslurm.inventory.model import Host, Spec
    from labslurm.render.starter import Answers
    from labslurm.transport.session import Session

Visit = Callable[["Session"], None]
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
    slurm_version: Annotated[
        str,
        typer.Option(metavar="SERIES", help="Such as 22.05. The default has no known vulnerability."),
    ] = "default",
    yes: TrustOption = False,
) -> None:
    """Ask a few questions, write hosts.ini and labslurm.yml, and test SSH and sudo.

    Example: labslurm init
    Example: labslurm init --controller head=192.0.2.10 --compute 'gpu[1-3]'
    """
    from labslurm.checks.finding import refuse_faults
    from labslurm.render.starter import Answers, starter_config, starter_inventory
    from labslurm.workflows.init import existing_limits

    config = cluster.config or cluster.inventory.with_name("labslurm.yml")
    for path in (cluster.inventory, config):
        if path.exists():
            raise InputError(f"{path} exists already", "Edit it, or move it away to start again.")
    key_file = str(cluster.private_key.absolute()) if cluster.private_key else None
    answers = Answers(
        name, controller or "", compute or (), login or (), cluster.user, port, key_file, jump, slurm_version
    )
    if asking := not (controller and compute):
        if not has_terminal():
            raise InputError("there is no terminal to ask on", "Pass --controller and --compute.")
        answers = _ask(answers)
    files = {cluster.inventory: starter_inventory(answers), config: starter_config(answers)}
    cluster.config = None
    spec = cluster.load(files[cluster.inventory])
    _write(files)

    def keep_limits(controller: "Session") -> None:
        if (theirs := existing_limits(controller)) is not None:
            _write(
                {config: starter_config(replace(answers, default_time=theirs.default_time, max_time=theirs.max_time))}
            )
            results.print(f"{controller.name} has a cluster already, which keeps its time limits.")

    refuse_faults(
        _meet(cluster, spec, yes, asking, keep_limits),
        "the files are written; once it is fixed, run `labslurm trust` and `labslurm plan`",
    )
    flags = ["--inventory", str(cluster.inventory), *(["-K"] if cluster.ask_become_pass else [])]
    results.print(f"SSH and sudo work on every host. Next: labslurm install {shlex.join(flags)}")


def _meet(cluster: ClusterFlags, spec: "Spec", yes: bool, asking: bool, on_controller: Visit) -> "list[Finding]":
    """Trust the hosts and log in. Someone who is answering questions is also asked for the passwords needed."""
    from labslurm.transport.openssh import LOGIN_REFUSED, SUDO_ASKS

    hosts, faults = _trusted(list(spec.inventory.hosts.values()), yes)
    failures = _try_logins(cluster, spec, hosts, on_controller)
    if asking and not cluster.ask_pass and (refused := _hosts_with(LOGIN_REFUSED, failures)):
        messages.print(f"{fold(refused)}: your SSH key is not accepted. With the password, labslurm installs it.")
        if password := ask_password("SSH password (empty to stop): "):
            _, more = _trusted([_given(host, password=password) for host in hosts if host.name in refused], yes)
            faults, hosts = faults + more, [host for host in hosts if host.name not in _hosts_with("", more)]
            failures = _try_logins(cluster, spec, hosts, on_controller)
    if asking and _hosts_with(SUDO_ASKS, failures):
        password, cluster.ask_become_pass = ask_password("sudo password: "), True
        failures = _try_logins(cluster, spec, [_given(host, become_password=password) for host in hosts], on_controller)
    return faults + failures


def _ask(given: "Answers") -> "Answers":
    """A slip costs only that answer."""
    from labslurm.render.starter import starter_config, starter_inventory

    def check(answers: "Answers") -> None:
        starter_inventory(answers)
        starter_config(answers)

    def ask(question: str, field: str, default: str | None = None) -> None:
        nonlocal given
        while True:
            typed = typer.prompt(question, default, err=True).strip()
            change: dict[str, Any] = {field: [typed] if field == "compute" else typed}
            answers = replace(given, **change)
            try:
                check(answers)
            except InputError as error:
                messages.print(f"{error.cause}.", style="yellow")
            else:
                given = answers
                return

    # What the flags say is checked first, since no answer could fix it.
    check(replace(given, controller=given.controller or "controller"))
    messages.print(f"Name each host as {_HOSTS}.")
    if not given.controller:
        ask("The controller", "controller")
    if not given.compute:
        ask("The compute hosts, with spaces between", "compute")
    if not given.user:
        ask("The SSH account, with sudo", "user", getpass.getuser())
    ask("The cluster's name", "cluster", given.cluster)
    ask("Slurm's series, such as 22.05; the default has no known vulnerability", "slurm_version", given.slurm_version)
    return given


def _trusted(hosts: "list[Host]", yes: bool) -> "tuple[list[Host], list[Finding]]":
    faults = trust_hosts(hosts, yes)
    return [host for host in hosts if host.name not in _hosts_with("", faults)], faults


def _try_logins(cluster: ClusterFlags, spec: "Spec", hosts: "list[Host]", on_controller: Visit) -> "list[Finding]":
    from labslurm.checks.finding import Finding

    with cluster.run("init", spec=spec) as ctx, ctx.report.phase("Trying SSH and sudo", len(hosts)) as phase:
        ctx.pool.connect(hosts, phase.advance)
        if controller := ctx.pool.sessions.get(spec.inventory.controller.name):
            on_controller(controller)
        return [Finding.from_error(error.kind, host, error) for host, error in ctx.pool.failures.items()]


def _hosts_with(cause: str, findings: "list[Finding]") -> set[str]:
    return {host for finding in findings if finding.cause.startswith(cause) for host in finding.hosts}


def _given(host: "Host", **passwords: Any) -> "Host":
    return replace(host, connection=replace(host.connection, **passwords))


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        try:
            path.write_text(text, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}", "Name another place with --inventory.") from None
        results.print(f"Wrote {path}")
