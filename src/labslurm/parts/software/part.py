"""Environment Modules, MPI, conda and more packages."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from labslurm.checks.finding import Finding
from labslurm.checks.proofs import Proof
from labslurm.cluster.model import Node
from labslurm.cluster.record import Record
from labslurm.facts.host import HostFacts
from labslurm.operations.part import Part
from labslurm.operations.proofs import Prover
from labslurm.operations.run import Run
from labslurm.parts.software import files, installer, proofs
from labslurm.plan.intent import Intent
from labslurm.plan.leftovers import Kept, Leftovers
from labslurm.plan.model import Todo
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote.archives import Archives
from labslurm.remote.session import Session


class SoftwarePart(Part):
    name = "software"

    def __init__(self) -> None:
        self._installer: Path | None = None

    def look(self, session: Session, facts: HostFacts, situation: Situation) -> bool | None:
        """Whether conda is installed."""
        conda = situation.config.software.conda
        return session.run("test", "-e", f"{files.conda_prefix(conda)}/.labslurm-installed").ok if conda else None

    def settle(
        self, run: Run, situation: Situation, intent: Intent, record: Record
    ) -> tuple[Record, Sequence[Finding]]:
        conda = record.config.software.conda
        if conda and not self._installer and not all(situation.seen[self.name].values()):
            with run.report.phase("Checking conda's installer"):
                self._installer = installer.fetch(conda, Archives(run.fleet[record.controller]).folder, run.proxy)
        return record, ()

    def packages(self, record: Record, situation: Situation, host: str) -> Iterable[str]:
        return files.packages(record.config.software, record.hosts[host].is_login, _has_lmod(situation, host))

    def steps(self, record: Record, situation: Situation, host: str) -> Iterator[Step]:
        config = record.config
        if config.software.conda:
            prefix = files.conda_prefix(config.software.conda)
            installed = situation.seen.get(self.name, {}).get(host, True)
            fault = None if installed else f"installs it in {prefix}"
            yield Step(host, "conda", {"conda_prefix": prefix}, fault=fault, needs_proof=True)
        lmod = _has_lmod(situation, host)
        wanted, ours = files.module_files(config, lmod), (*files.ALL_FILES, *([files.LMOD_SHIM] if lmod else ()))
        if wanted or "modules" in situation.facts[host].stamped:
            variables = {
                "modules_files": [{"path": path, "content": text} for path, text in wanted.items()],
                "modules_absent": [path for path in ours if path not in wanted],
                "modules_new_trees": files.trees_to_make(config, record.hosts[host].is_controller) if wanted else [],
            }
            yield Step(host, "modules", variables, files=wanted, needs_proof=bool(wanted), undoes=not wanted)

    def secrets(self, run: Run, record: Record, todo: Todo) -> Mapping[str, Any]:
        return {"conda_installer": str(self._installer)} if todo.step.role == "conda" and self._installer else {}

    def prove(self, prover: Prover, nodes: Sequence[Node]) -> Iterator[Proof]:
        software, names = prover.record.config.software, [node.name for node in nodes]
        if software.has_modules:
            yield proofs.prove_modules(prover, names, software.conda is not None)
        if software.mpi:
            yield proofs.prove_mpi(prover, names)

    def leftovers(self, session: Session, stamped: Collection[str]) -> Iterable[Leftovers]:
        if "modules" in stamped:
            yield Leftovers(files.ALL_FILES, (files.LOCAL_TREE,))
            if (session.read(files.LMOD_SHIM) or b"").startswith(b"# Written by labslurm"):
                yield Leftovers((files.LMOD_SHIM,), ("/usr/share/modules/init", "/usr/share/modules"))

    def kept(self, record: Record, is_controller: bool) -> Iterator[Kept]:
        yield Kept("conda, which users' environments need", files.CONDA_FOLDER)
        yield Kept("the lab's modulefiles", files.LOCAL_TREE)

    def summary(self, record: Record) -> Iterator[str]:
        config = record.config
        if config.software.has_modules:
            where = "which every host sees" if config.storage.shared else "on each host, as no folder is shared"
            yield f"The lab's own modulefiles go in {files.trees(config)[0]}, {where}."


def _has_lmod(situation: Situation, host: str) -> bool:
    return "lmod" in situation.facts[host].packages
