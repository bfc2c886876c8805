"""Testing that jobs are recorded, and that the GPU limit holds."""

from collections.abc import Iterator, Sequence

from labslurm import slurm
from labslurm.checks.test_jobs import JOB_MB, TestResult
from labslurm.cluster.model import Node
from labslurm.engine.verifier import Verifier
from labslurm.polling import poll
from labslurm.slurm.database import USERS_QOS

RECORD_SECONDS = 40


def verify_recording(verifier: Verifier, nodes: Sequence[Node]) -> TestResult:
    states = slurm.read_nodes(verifier.controller)
    spare = [node for node in nodes if len(node.offered) > sum(states[node.name].gpus_used.values())]
    wanted = "gres/gpu=1" if spare else "cpu="

    def judge(output: str) -> str | None:
        def recorded() -> bool:
            shown = verifier.controller.run("sacct", "-anXP", f"--jobs={output.strip()}", "--format=User,AllocTRES")
            return shown.stdout.startswith(f"{verifier.user}|") and wanted in shown.stdout

        return None if poll(recorded, RECORD_SECONDS) else f"sacct does not show it after {RECORD_SECONDS} s"

    claim = f"accounting records a job{' and its GPU' if spare else ''}"
    options = ["--gres=gpu:1"] if spare else []
    return verifier.job(claim, [(spare or nodes)[0].name], 'echo "$SLURM_JOB_ID"', judge, *options)


def verify_limit(verifier: Verifier, limit: int) -> Iterator[TestResult]:
    """The job is only offered, never queued."""
    claim, login = f"a job with {limit + 1} GPUs is refused", verifier.logins[0]
    cards = {node.name: len(node.offered) for node in verifier.cluster.nodes}
    # A team's partition is not this user's, and spare may be free of the limit.
    common = [p for p in verifier.cluster.partitions if p.name not in verifier.record.config.team_partitions]
    partitions = [p for p in common if sum(cards[name] for name in p.nodes) > limit]
    said = ""
    for partition in partitions:
        options = (f"--qos={USERS_QOS}", f"--partition={partition.name}", f"--gpus={limit + 1}", f"--mem={JOB_MB}")
        output = login.run("sbatch", "--test-only", "--time=1", *options, "--wrap=true", user=verifier.user)
        said = "; ".join(output.last_lines(2))
        if output.ok or "QOSMaxGRESPerUser" in output.stderr:
            yield TestResult(claim, (login.name,), "failed" if output.ok else "passed", said if output.ok else "")
            return
    if partitions:
        yield TestResult(claim, (login.name,), "not tested", f"it is refused for another reason first: {said}")
