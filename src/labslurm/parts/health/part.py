"""How the health check joins a run."""

from collections.abc import Iterable, Sequence

from labslurm.checks.proofs import Proof
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.operations.part import Part
from labslurm.operations.proofs import Prover
from labslurm.plan.situation import Situation
from labslurm.plan.steps import Step
from labslurm.remote.session import Session
from labslurm.render.settings import Section
from labslurm.spec.config import Config

PROGRAM = "/usr/local/libexec/labslurm/check-health"
_MODULES = [f"/usr/local/libexec/labslurm/onhost/check_{name}.py" for name in ("health", "gpus")]
INTERVAL_SECONDS = 120


class HealthPart(Part):
    name = "health"

    def slurm_settings(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        yield Section(
            "Health check: drains a node with a lost card, a missing mount or a full disk",
            {"HealthCheckProgram": PROGRAM, "HealthCheckInterval": str(INTERVAL_SECONDS)},
        )

    def steps(self, record: Record, situation: Situation, host: str) -> Iterable[Step]:
        if host in record.nodes:
            yield Step(host, "health_check", watched=(PROGRAM, *_MODULES))

    def prove(self, prover: Prover, nodes: Sequence[Node]) -> Iterable[Proof]:
        """The check leaves a drained node alone, so one that has just been resumed is checked before users reach it."""
        if f"HealthCheckProgram={PROGRAM}" not in prover.record.files["slurm.conf"].splitlines():
            return ()

        def check(session: Session) -> Proof:
            claim, output = "passes its health check", session.run(PROGRAM, session.name, timeout=60)
            if output.ok:
                return Proof(claim, (session.name,), "passed", "")
            if output.stdout:
                return Proof("takes jobs", (session.name,), "not tested", f"drained: {output.stdout.strip()}")
            return Proof(claim, (session.name,), "failed", "; ".join(output.last_lines(1)))

        return prover.run.fleet.each((node.name for node in nodes), check).values()
