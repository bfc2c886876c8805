"""Environment Modules, MPI, conda and more packages."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.engine.change import Change, Validated
from labslurm.engine.context import Context
from labslurm.engine.data import DataSet, Leftovers
from labslurm.engine.feature import Feature, Removal, at
from labslurm.engine.verifier import Verifier
from labslurm.facts.host import HostFacts
from labslurm.features.software import files, installer, verify
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Packages, Requirement, Task
from labslurm.transport.artifact_cache import ArtifactCache
from labslurm.transport.session import Session


class SoftwareFeature(Feature):
    name = "software"
    roles = (Role("conda"), Role("modules", reloads_systemd="never"))

    def __init__(self) -> None:
        self._installer: Path | None = None

    def gather(self, session: Session, facts: HostFacts, situation: Situation) -> bool | None:
        """Whether conda is installed."""
        conda = situation.config.software.conda
        return session.run("test", "-e", f"{files.conda_prefix(conda)}/.labslurm-installed").ok if conda else None

    def validate(self, ctx: Change, situation: Situation, record: Record) -> Validated:
        conda = record.config.software.conda
        if conda and not self._installer and not all(situation.seen[self.name].values()):
            with ctx.report.phase("Checking conda's installer"):
                self._installer = installer.fetch(conda, ArtifactCache(ctx.pool[record.controller]).folder, ctx.proxy)
        return record, ()

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterator[Requirement]:
        config, lmod = record.config, "lmod" in situation.facts[host].packages
        yield Packages(files.packages(config.software, record.hosts[host].is_login, lmod))
        if config.software.conda:
            prefix = files.conda_prefix(config.software.conda)
            installed = situation.seen.get(self.name, {}).get(host, True)
            fault = None if installed else f"installs it in {prefix}"
            given = {"conda_installer": str(self._installer)} if self._installer else {}
            yield Task(host, "conda", {"conda_prefix": prefix}, unstamped=given, fault=fault, needs_test=True)
        wanted, ours = files.module_files(config, lmod), (*files.ALL_FILES, *([files.LMOD_SHIM] if lmod else ()))
        if wanted or "modules" in situation.facts[host].stamped:
            variables = {
                "modules_files": [{"path": path, "content": text} for path, text in wanted.items()],
                "modules_absent": [path for path in ours if path not in wanted],
                "modules_new_trees": files.trees_to_make(config, record.hosts[host].is_controller) if wanted else [],
            }
            yield Task(host, "modules", variables, files=wanted, needs_test=bool(wanted), undoes=not wanted)

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterator[TestResult]:
        software, names = verifier.record.config.software, [node.name for node in nodes]
        if software.has_modules:
            yield verify.verify_modules(verifier, names, software.conda is not None)
        if software.mpi:
            yield verify.verify_mpi(verifier, names)

    def remove(self, ctx: Context, removal: Removal) -> Iterator[Task | Leftovers]:
        hosts = removal.having("modules")
        shims = ctx.pool.each(hosts, lambda session: session.read(files.LMOD_SHIM) or b"")
        ours = [host for host in hosts if shims[host].startswith(b"# Written by labslurm")]
        yield Leftovers(files.ALL_FILES, (files.LOCAL_TREE,), hosts=hosts)
        yield Leftovers((files.LMOD_SHIM,), ("/usr/share/modules/init", "/usr/share/modules"), hosts=ours)

    def data(self, record: Record, is_controller: bool) -> Iterator[DataSet]:
        yield DataSet("conda, which users' environments need", files.CONDA_FOLDER)
        yield DataSet("the lab's modulefiles", files.LOCAL_TREE)

    @at("finished")
    def summarize(self, ctx: Change) -> None:
        config = ctx.record.config
        if config.software.has_modules:
            where = "which every host sees" if config.storage.shared else "on each host, as no folder is shared"
            ctx.notes.append(f"The lab's own modulefiles go in {files.trees(config)[0]}, {where}.")
