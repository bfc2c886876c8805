"""`labslurm verify`."""

from labslurm.cli.connecting import ClusterFlags
from labslurm.cli.options import JsonOption, VerifyAsOption


def verify(cluster: ClusterFlags, verify_as: VerifyAsOption = None, as_json: JsonOption = False) -> None:
    """Prove the cluster with real jobs, run by an ordinary user.

    Example: labslurm verify --as alice
    """
    from labslurm.checks.proofs import require_passed
    from labslurm.cli import json_models
    from labslurm.cli.summary import print_proofs
    from labslurm.operations import verify as operation

    with cluster.run("verify") as run:
        proofs = operation.verify(run, verify_as)
        if as_json:
            json_models.Verify.print({"proofs": proofs})
        else:
            print_proofs(proofs)
        require_passed(proofs)
