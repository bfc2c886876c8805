"""Proving that jobs are recorded, and that the GPU limit holds."""

from collections.abc import Iterator, Sequence

from labslurm.checks.proofs import JOB_MB, Proof
from labslurm.cluster.model import Node
from labslurm.operations.proofs import Prover
from labslurm.operations.run import poll
from labslurm.parts.accounting.database import USERS_QOS
from labslurm.remote import slurm

RECORD_SECONDS = 40


def prove_recording(prover: Prover, nodes: Sequence[Node]) -> Proof:
    states = slurm.read_nodes(prover.controller)
    spare = [node for node in nodes if len(node.offered) > sum(states[node.name].gpus_used.values())]
    wanted = "gres/gpu=1" if spare else "cpu="

    def judge(output: str) -> str | None:
        def recorded() -> bool:
            shown = prover.controller.run("sacct", "-anXP", f"--jobs={output.strip()}", "--format=User,AllocTRES")
            return shown.stdout.startswith(f"{prover.user}|") and wanted in shown.stdout

        return None if poll(recorded, RECORD_SECONDS) else f"sacct does not show it after {RECORD_SECONDS} s"

    claim = f"accounting records a job{' and its GPU' if spare else ''}"
    options = ["--gres=gpu:1"] if spare else []
    return prover.job(claim, [(spare or nodes)[0].name], 'echo "$SLURM_JOB_ID"', judge, *options)


def prove_limit(prover: Prover, limit: int) -> Iterator[Proof]:
    """The job is only offered, never queued."""
    claim, login = f"a job with {limit + 1} GPUs is refused", prover.logins[0]
    cards = {node.name: len(node.offered) for node in prover.cluster.nodes}
    partitions = [p for p in prover.cluster.partitions if sum(cards[name] for name in p.nodes) > limit]
    said = ""
    for partition in partitions:
        options = (f"--qos={USERS_QOS}", f"--partition={partition.name}", f"--gpus={limit + 1}", f"--mem={JOB_MB}")
        output = login.run("sbatch", "--test-only", "--time=1", *options, "--wrap=true", user=prover.user)
        said = "; ".join(output.last_lines(2))
        if output.ok or "QOSMaxGRESPerUser" in output.stderr:
            yield Proof(claim, (login.name,), "failed" if output.ok else "passed", said if output.ok else "")
            return
    if partitions:
        yield Proof(claim, (login.name,), "not tested", f"it is refused for another reason first: {said}")
