"""The health check on each node."""

from collections.abc import Iterable, Sequence

from labslurm.catalog.paths import HEALTH_CHECK
from labslurm.checks.test_jobs import TestResult
from labslurm.cluster.model import Cluster, Node
from labslurm.cluster.record import Record
from labslurm.config.model import Config
from labslurm.engine.feature import Feature
from labslurm.engine.verifier import Verifier
from labslurm.plan.roles import Role
from labslurm.plan.situation import Situation
from labslurm.plan.tasks import Task
from labslurm.render.settings import Section
from labslurm.transport.session import Session

_MODULES = [f"/usr/local/libexec/labslurm/onhost/check_{name}.py" for name in ("health", "gpus")]
INTERVAL_SECONDS = 120


class HealthFeature(Feature):
    name = "health"
    roles = (Role("health_check", reloads_systemd="never", runs_alike=True),)

    def slurm_conf(self, config: Config, cluster: Cluster) -> Iterable[Section]:
        yield Section(
            "Health check: drains a node with a lost card, a missing mount or a full disk",
            {"HealthCheckProgram": HEALTH_CHECK, "HealthCheckInterval": str(INTERVAL_SECONDS)},
        )

    def tasks(self, record: Record, situation: Situation, host: str) -> Iterable[Task]:
        if host in record.nodes:
            yield Task(host, "health_check", watched=(HEALTH_CHECK, *_MODULES))

    def verify(self, verifier: Verifier, nodes: Sequence[Node]) -> Iterable[TestResult]:
        """The check leaves a drained node alone, so one that has just been resumed is checked before users reach it."""
        if f"HealthCheckProgram={HEALTH_CHECK}" not in verifier.record.files["slurm.conf"].splitlines():
            return ()

        def check(session: Session) -> TestResult:
            claim, output = "passes its health check", session.run(HEALTH_CHECK, session.name, timeout=60)
            if output.ok:
                return TestResult(claim, (session.name,), "passed", "")
            if output.stdout:
                return TestResult("takes jobs", (session.name,), "not tested", f"drained: {output.stdout.strip()}")
            return TestResult(claim, (session.name,), "failed", "; ".join(output.last_lines(1)))

        return verifier.ctx.pool.each((node.name for node in nodes), check).values()
