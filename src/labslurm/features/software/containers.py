"""Apptainer on every host. It needs no root, so a container stays in its job's cgroup and has only the job's cards."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from labslurm.catalog.apptainer import APPTAINER, ARCHITECTURE
from labslurm.checks.finding import Finding
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.config.workspace import Containers
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import Leftovers
from labslurm.engine.feature import Feature, Removal
from labslurm.engine.other_programs import other_programs
from labslurm.engine.verifier import Verifier
from labslurm.errors import InputError
from labslurm.facts.host import HostFacts
from labslurm.features.software import installer, verify
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Requirement, Task
from labslurm.transport import conda_download
from labslurm.transport.artifact_cache import ArtifactCache
from labslurm.transport.session import Session

ROLE, KEY = "apptainer", "software.containers"
FOLDER, COMMAND, CACHE = "/opt/labslurm-apptainer", "/usr/local/bin/apptainer", "/var/cache/labslurm-apptainer"
# What Apptainer runs comes from the distribution, which keeps it patched.
_PACKAGES = ("fuse3", "fuse-overlayfs", "libseccomp2", "squashfs-tools", "squashfuse", "zstd")


@dataclass(frozen=True)
class Seen:
    others: tuple[str, ...]  # the host's own apptainer, which is then left to do the work
    is_installed: bool


class ContainersFeature(Feature):
    name = "containers"
    roles = (Role(ROLE, reloads_systemd="never"),)

    def __init__(self) -> None:
        self._package: Path | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> Seen | None:
        containers = situation.config.software.containers
        if containers is None and ROLE not in facts.stamped:
            return None
        is_installed = containers is not None and session.run("test", "-e", _mark(containers)).ok
        return Seen(other_programs(session, "apptainer"), is_installed)

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        containers = record.config.software.containers
        if containers is None:
            return record, ()
        seen = situation.seen[self.name]
        lacking = [host for host, it in seen.items() if host in record.hosts and not (it.others or it.is_installed)]
        unfit = tuple(host for host in lacking if situation.facts[host].machine != ARCHITECTURE)
        if unfit and containers.sha256 == APPTAINER.sha256:
            cause = f"the Apptainer that labslurm installs runs only on {ARCHITECTURE}"
            remedy = "Install Apptainer there yourself, and labslurm will leave it in place."
            return record, [Finding("containers-architecture", unfit, cause, remedy)]
        if lacking and not self._package:
            with ctx.report.phase("Fetching Apptainer"):
                self._package = _fetch(ctx, containers, ArtifactCache(ctx.pool[record.controller]).folder)
        return record, ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        containers = record.config.software.containers
        seen = situation.seen.get(self.name, {}).get(host, Seen((), is_installed=True))
        if containers and not seen.others:
            yield Packages(_PACKAGES)
            scratch = record.config.storage.scratch if host in record.nodes else None
            yield Task(
                host,
                ROLE,
                {f"{ROLE}_prefix": _prefix(containers), f"{ROLE}_scratch": scratch.path if scratch else ""},
                unstamped={f"{ROLE}_package": str(self._package)} if self._package else {},
                watched=(COMMAND,),
                fault=None if seen.is_installed else f"installs it in {_prefix(containers)}",
                needs_test=True,
            )
        elif ROLE in situation.facts[host].stamped:
            yield _undoing(host, seen.others)

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        if verifier.record.config.software.containers:
            names = [node.name for node in nodes]
            yield verifier.job(
                "a job runs a container", names, verify.IN_A_CONTAINER, partial(verify.judge_ready, names)
            )

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        others = ctx.pool.each(removal.having(ROLE), lambda session: other_programs(session, "apptainer"))
        yield from (_undoing(host, paths) for host, paths in others.items())
        scratch = removal.record.config.storage.scratch
        yield Leftovers((FOLDER, CACHE, *([f"{scratch.path}/labslurm-apptainer-[0-9]*"] if scratch else ())))


def _prefix(containers: Containers) -> str:
    """Each release has its own, so that a new one never pulls the old from under a running job."""
    return f"{FOLDER}/{containers.sha256[:12]}"


def _mark(containers: Containers) -> str:
    return f"{_prefix(containers)}/.labslurm-installed"


def _undoing(host: str, others: Sequence[str]) -> Task:
    return Task(
        host, ROLE, {f"{ROLE}_prefix": "", f"{ROLE}_command": "" if COMMAND in others else COMMAND}, undoes=True
    )


def _fetch(ctx: Change, containers: Containers, cache: Path) -> Path:
    by_client = partial(conda_download.download, APPTAINER, proxy=ctx.proxy, key=KEY)
    package = installer.fetch(containers, cache, ctx.proxy, KEY, by_client)
    if not zipfile.is_zipfile(package):
        raise InputError(f"{KEY} names a file that is no .conda package", f"Name one such as {APPTAINER.file_name}.")
    return package
